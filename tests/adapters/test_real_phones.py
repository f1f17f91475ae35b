"""Whole calls, in real time, to phone software that we did not write: Pipecat, sipp and baresip.

sipp and baresip come from Debian's sip-tester and baresip-core. They open sockets on every interface, so each
runs with our command in a network namespace that has only loopback.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import soundfile
import soxr

import duplex_sim
from duplex_sim.models.recognition import Recogniser
from duplex_sim.speech.levels import loud_part
from duplex_sim.timebase import RATE
from tests.adapters.bots.stand_ins import CONFIRMATIONS, GREETING, KEYS_ANSWER, QUESTIONS
from tests.adapters.real_bots import BOTS, pipecat_runner, render_lines, set_up
from tests.sounds import AGENT, OBJECTION, QUESTION, answer, channel, speech

pytestmark = pytest.mark.peer

BOOKING = ["booking", "--only", "booking_by_ear"]
BARGE_IN = f"""
cases:
  - id: barge_in
    user:
      - pause: 3  # Pipecat builds its pipeline once the call has come, and hears nothing until then
      - say: "{QUESTION}"
      - wait: agent_starts
      - pause: 1
      - {{say: "{OBJECTION}", expect: {{action: yield, within_ms: 1200}}}}
      - wait: agent_starts
"""


@pytest.fixture(scope="module", params=["twilio", "telnyx", "plivo", "exotel", "vonage"])
def runner(request, tmp_path_factory):
    """Gives the bot's folder, and the spec that calls it: through its webhook, where the runner has one."""
    render_lines(folder := tmp_path_factory.mktemp("bot"))
    carrier = request.param
    options = ("-t", carrier.replace("vonage", "exotel"), "--proxy", "127.0.0.1")
    with pipecat_runner(folder, "pipecat_phone.py", *options) as address:
        urls = {"exotel": f"ws://{address}/ws", "vonage": f"ws://{address}/ws?carrier=vonage"}
        spec = f"{carrier}:url={urls.get(carrier, f'http://{address}/')}"
        set_up(folder, greets=True)  # the bot loads its models in its first call, and is deaf meanwhile
        (warm_up := folder / "warm_up.yaml").write_text(
            "cases: [{id: a, user: [{wait: greeting, timeout_s: 60}]}]"
        )
        duplex_sim.run(warm_up, spec, out=folder / "run", max_lateness_ms=60_000)
        yield folder, spec


class TestPipecatOnEachCarrier:
    @pytest.fixture
    def call(self, runner, tmp_path):
        def run(path, only=(), **settings):
            set_up(runner[0], **{"greets": False} | settings)
            (case,) = duplex_sim.run(
                path, runner[1], out=tmp_path / "run", only=only, max_lateness_ms=60_000
            ).cases
            return case

        return run

    @pytest.mark.parametrize(
        ("settings", "failed"),
        [({}, []), ({"books": "Friday"}, ["says"])],
    )
    def test_booking(self, settings, failed, call):
        case = call("booking", only="booking_by_ear", greets=True, **settings)
        assert (case.status, len(case.checks)) == ("ok", 3), case.reason
        assert [check.action for check in case.checks if check.verdict != "pass"] == failed

    def test_a_barge_in_clears_the_reply(self, call, scenario):
        assert [check.verdict for check in call(scenario(BARGE_IN)).checks] == ["pass"]

    def test_keys(self, call, scenario):
        expect = f"expect: {{action: says, text: {KEYS_ANSWER}}}"
        case = call(scenario(f"cases: [{{id: a, user: [pause: 3, {{press: '42#', {expect}}}]}}]"))
        assert [check.verdict for check in case.checks] == ["pass"], case.reason


@pytest.fixture
def dial(scenario, tmp_path):
    def run(peer, steps=None, options="", parameters="", then="true"):
        """Calls the peer with those steps, or else to book. `then` is a command that must succeed after."""
        for program in ("unshare", "ip", "ss", peer.split()[0]):
            if not shutil.which(program):
                pytest.skip(f"needs {program}")
        cases = [str(scenario(f"cases: [{{id: a, user: {steps}}}]"))] if steps else BOOKING
        ours = [sys.executable, "-m", "duplex_sim", "run", *cases]
        ours += ["--agent", f"sip:uri=sip:bot@127.0.0.1:5060{parameters},{options}", "--out", "run", "--json"]
        script = f"""
            ip link set lo up
            {peer} >peer.log 2>&1 </dev/null &
            until ss -Hlntu | grep -q :5060; do kill -0 $! || exit 1; sleep 0.1; done
            {shlex.join(ours)} --max-lateness-ms 60000
            {then}
        """
        command = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "bash", "-c", script]
        environment = os.environ | {"SIP_PASSWORD": "not-a-real-password"}
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, timeout=200, env=environment
        )
        assert done.returncode == 0, done.stdout + done.stderr + (tmp_path / "peer.log").read_text()
        return json.loads(done.stdout)["cases"][0]

    return run


SIPP = "sipp -i 127.0.0.1 -mi 127.0.0.1 -p 5060 -m 1 -nostdin"


@pytest.mark.parametrize(("mode", "parameters"), [("u1", ""), ("t1", ";transport=tcp")])
def test_sipps_echo_comes_back_one_packet_later(mode, parameters, dial, tmp_path):
    steps = f"[pause: 1, say: '{QUESTION}', pause: 1]"
    case = dial(f"{SIPP} -rtp_echo -sn uas -t {mode}", steps, parameters=parameters, then="wait $!")
    said, echo = (loud_part(each) for each in soundfile.read(tmp_path / case["path"] / "audio.flac")[0].T)
    # A packet leaves when its 20 ms have been spoken. The rest is the error that we allow ourselves.
    assert 0.02 <= (echo.start - said.start) / RATE < 0.04


@pytest.mark.parametrize(("user", "status"), [("alice", "ok"), ("bob", "error")])
def test_sipp_checks_our_digest(user, status, dial):
    case = dial(
        f"{SIPP} -rtp_echo -sf {shlex.quote(str(BOTS / 'sipp_login.xml'))}", "[pause: 0.5]", f"user={user}"
    )
    assert (case["status"], "SIP 403" in (case["reason"] or "")) == (status, status == "error")


BARESIP = """
sip_listen 127.0.0.1:5060
net_interface 127.0.0.1
audio_source aufile,talk.wav
audio_player aubridge,nowhere
audio_alert aubridge,alert
module_path /usr/lib/baresip/modules
module g711.so
module aufile.so
module aubridge.so
module sndfile.so
module_tmp account.so
module_app menu.so
"""


def set_up_baresip(folder, talk, codec="PCMU"):
    """It answers, plays `talk`, and hangs up."""
    (folder / "config").write_text(BARESIP)
    (folder / "accounts").write_text(f"<sip:bot@127.0.0.1>;regint=0;answermode=auto;audio_codecs={codec}\n")
    soundfile.write(folder / "talk.wav", soxr.resample(talk, RATE, 8000), 8000)


@pytest.mark.parametrize("codec", ["PCMU", "PCMA"])
def test_baresip_speaks_hears_takes_keys_and_hangs_up(codec, dial, tmp_path):
    set_up_baresip(tmp_path, channel(7, (4, answer(2))), codec)
    steps = f"[pause: 0.3, say: '{QUESTION}', {{press: '42#', expect: hangs_up}}]"
    case = dial("baresip -f .", steps)
    assert [check["verdict"] for check in case["checks"]] == ["pass"], case["reason"]
    assert case["speech"]["agent"] == [pytest.approx([4, 6], abs=0.1)]
    heard, rate = soundfile.read(next(tmp_path.glob("dump-*-dec.wav")), dtype="float32")
    spoken = loud_part(soxr.resample(heard, rate, RATE)).length
    assert spoken == pytest.approx(loud_part(speech(QUESTION)).length, abs=0.25 * RATE)
    assert re.findall(r"received event: '(.)' \(end=1", (tmp_path / "peer.log").read_text()) == list("42#")


@pytest.mark.parametrize(
    ("peer", "day", "failed"),
    [("baresip", "Tuesday", []), ("baresip", "Friday", ["says"]), ("sipp", "Tuesday", [])],
)
def test_booking_with_a_peer_that_asks_its_questions_at_fixed_times(peer, day, failed, dial, tmp_path):
    Recogniser().load()  # now, since no model can be fetched inside the namespace
    lines = {0.5: GREETING, 7: QUESTIONS["name"], 17: QUESTIONS["day"], 27: CONFIRMATIONS[day]}
    talk = channel(31, *((at_s, speech(line, AGENT)) for at_s, line in lines.items()))
    if peer == "baresip":
        set_up_baresip(tmp_path, talk)
        case = dial("baresip -f .")
    else:
        soundfile.write(tmp_path / "talk.ulaw", soxr.resample(talk, RATE, 8000), 8000, "ULAW", format="RAW")
        case = dial(f"{SIPP} -sf {shlex.quote(str(BOTS / 'sipp_talker.xml'))}", then="wait $!")
    assert (case["status"], len(case["checks"])) == ("ok", 3), case["reason"]
    assert [check["action"] for check in case["checks"] if check["verdict"] != "pass"] == failed
    assert [said["text"] for said in case["user_words"][1:]] == ["It is Fairweather.", "Tuesday, please."]
