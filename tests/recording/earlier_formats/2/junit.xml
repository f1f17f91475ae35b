<?xml version='1.0' encoding='utf-8'?>
<testsuites name="duplex-sim" tests="2" failures="0" errors="0" skipped="0">
  <testsuite name="reference:text=Yes we are.,reply_ms=900" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="reference:text=Yes we are.,reply_ms=900" name="hello" />
    <testcase classname="reference:text=Yes we are.,reply_ms=900" name="limit: fail_under" />
  </testsuite>
</testsuites>