<?xml version='1.0' encoding='utf-8'?>
<testsuites name="duplex-sim" tests="3" failures="0" errors="0">
  <testsuite name="reference" tests="1" failures="0" errors="0">
    <testcase classname="reference" name="hello" />
  </testsuite>
  <testsuite name="reference [noise:snr_db=20]" tests="1" failures="0" errors="0">
    <testcase classname="reference [noise:snr_db=20]" name="hello" />
  </testsuite>
  <testsuite name="reference [noise:snr_db=10]" tests="1" failures="0" errors="0">
    <testcase classname="reference [noise:snr_db=10]" name="hello" />
  </testsuite>
</testsuites>