"""Whole calls to bots on the real Pipecat and LiveKit Agents, in real time.

DUPLEX_SIM_PIPECAT_PYTHON names a Python with pipecat-ai[runner,webrtc,websocket], and
DUPLEX_SIM_LIVEKIT_PYTHON one with livekit-agents.
"""

import itertools
import re
import statistics

import pytest

import duplex_sim
from tests.adapters.bots.stand_ins import KEYS_ANSWER, LONG_ANSWER
from tests.adapters.real_bots import BOTS, pipecat_runner, python_with, render_lines, set_up
from tests.sounds import OBJECTION, QUESTION

pytestmark = pytest.mark.peer
every_line = pytest.mark.parametrize("spec", ["websocket", "webrtc", "livekit"], indirect=True)

BARGE_IN = f"""
cases:
  - id: barge_in
    user:
      - say: "{QUESTION}"
      - wait: agent_starts
      - pause: 3.2  # LiveKit ignores the user for its first 3 s of speech
      - {{say: "{OBJECTION}", expect: {{action: yield, within_ms: 1200}}}}
      - wait: agent_starts
      - pause: 1
"""
VOICE_S = 0.2
BOOKS_AT_ONCE = {"greets": False, "uses_tool": True}
ONE_REPLY = (
    "cases: [{id: a, user: [pause: 2, say: I would like to book a table., wait: agent_starts, pause: 2]}]"
)
GOODBYE = """
cases:
  - id: goodbye
    user:
      - pause: 1
      - say: I would like to book a table.
        expect: [{action: says, text: booked for Tuesday}, hangs_up]
      - wait: agent_starts
      - wait: agent_finishes
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    render_lines(path := tmp_path_factory.mktemp("bots"))
    return path


@pytest.fixture(scope="module")
def runner(folder):
    with pipecat_runner(folder) as address:
        yield address


@pytest.fixture
def spec(request, folder, monkeypatch):
    if request.param != "livekit":
        return f"pipecat:url=http://{request.getfixturevalue('runner')},transport={request.param}"
    monkeypatch.setenv("BOT_FOLDER", str(folder))
    return f"livekit:python={python_with('livekit')},file={BOTS / 'livekit_agent.py'}"


@pytest.fixture
def call(spec, folder, tmp_path):
    def run(scenario, options="", **settings):
        set_up(folder, **settings)
        only = "booking" if scenario == "booking" else ()
        (case,) = duplex_sim.run(
            scenario, f"{spec},{options}", out=tmp_path / "run", only=only, max_lateness_ms=60_000
        ).cases
        return case

    return run


def not_passed(case):
    assert case.status == "ok", case.reason
    return [(check.action, check.verdict) for check in case.checks if check.verdict != "pass"]


@every_line
@pytest.mark.parametrize("order", [["day", "name"], ["name", "day"]], ids="-".join)
def test_booking_passes_whichever_question_comes_first(order, call):
    case = call("booking", order=order, word_times=order[0] == "name")
    assert not_passed(case) == []
    assert [(made.name, made.arguments["day"]) for made in case.tool_calls] == [("book", "Tuesday")]


@every_line
def test_booking_fails_when_the_bot_books_the_wrong_day(call):
    assert not_passed(call("booking", books="Friday")) == [("calls", "fail"), ("says", "fail")]


@every_line
def test_keys_reach_the_bot(call, scenario):
    path = scenario("cases: [{id: a, user: [pause: 0.5, press: '42#', wait: agent_starts, pause: 3]}]")
    assert [said.heard for said in call(path, greets=False).words] == [KEYS_ANSWER]


@every_line
def test_the_bot_yields_to_a_barge_in_and_its_unheard_words_are_left_out(call, scenario):
    case = call(scenario(BARGE_IN), greets=False, word_times=True)
    assert not_passed(case) == []
    assert ("far platform" in case.words[0].heard, "after that" in case.words[0].heard) == (True, False)


@pytest.mark.parametrize("spec", ["websocket", "livekit"], indirect=True)
def test_a_delay_that_is_planted_in_one_stage_is_found_there(call, scenario):
    """Run this on a quiet machine. With -s it prints each stage's change, in milliseconds."""

    def stages_ms(**delays_s):
        # Pipecat stops a voice's timer when its first audio leaves a queue, behind the frames of the tool
        # call and the reply. A voice that took no time would wait tens of milliseconds for those, and a
        # delay would replace that wait instead of adding to it. So ours takes a real voice's time.
        delays_s["synthesis"] = VOICE_S + delays_s.get("synthesis", 0)
        case = call(scenario(ONE_REPLY), **BOOKS_AT_ONCE, delays_s=delays_s)
        assert case.status == "ok", case.reason
        return case.timing.stages[0]

    call(scenario(ONE_REPLY), **BOOKS_AT_ONCE)  # the bot loads its models in its first call, and may miss it
    stages = ("endpointing", "recognition", "model", "tools", "synthesis")
    calls = {planted: stages_ms(**{planted: 0.4}) for planted in stages}
    usual = {stage: statistics.median(calls[p][stage] for p in stages if p != stage) for stage in stages}
    changes = {p: {stage: calls[p][stage] - usual[stage] for stage in stages} for p in stages}
    print(*changes.items(), sep="\n")
    assert calls["synthesis"]["synthesis"] == pytest.approx(1000 * VOICE_S + 400, abs=50)
    for planted, change in changes.items():
        asked_twice = planted == "model"  # once for the tool call, and once for the reply
        assert change.pop(planted) == pytest.approx(400 * (1 + asked_twice), abs=50)
        assert max(change.values()) < 50


@pytest.mark.parametrize("spec", ["websocket"], indirect=True)
def test_a_pipecat_bot_that_hides_its_tools_neither_passes_nor_fails_a_check_on_them(call):
    case = call("booking", hides_tools=True)
    assert {action for action, _ in not_passed(case)} <= {"calls", "never_calls"}
    (calls,) = [check for check in case.checks if check.action == "calls"]
    assert (calls.unscored, case.task_success) == (True, None)
    assert any("function_call_report_level" in note for note in case.notes)


@pytest.mark.parametrize("spec", ["websocket"], indirect=True)
def test_a_pipecat_bot_goes_on_after_its_tool_has_raised(call, scenario):
    case = call(scenario(GOODBYE), **BOOKS_AT_ONCE, tool_fails=True)
    assert not_passed(case) == []
    # The second is what Pipecat tells its model. It stands when the call's end overtakes the exception.
    errors = [{"error": "The diary is locked."}, "The function `book` failed and returned no result."]
    assert case.tool_calls[0].result in errors


@pytest.mark.parametrize("spec", ["websocket"], indirect=True)
def test_the_quickstart_called_over_a_websocket_names_its_transport(call):
    assert "transport=webrtc" in call("booking", only_webrtc=True).reason


@pytest.mark.parametrize("spec", ["livekit"], indirect=True)
class TestLiveKit:
    @pytest.mark.parametrize(
        "settings",
        [{"ends": "api"}, {"ends": "job_then_room"}, {"ends": "session", "delete_room_on_close": True}],
        ids=str,
    )
    def test_each_way_to_delete_the_room_is_a_hang_up(self, settings, call, scenario):
        assert not_passed(call(scenario(GOODBYE), **BOOKS_AT_ONCE, **settings)) == []

    @pytest.mark.parametrize("way", ["session", "job"])
    def test_an_agent_that_only_leaves_has_not_hung_up(self, way, call, scenario):
        case = call(scenario(GOODBYE), **BOOKS_AT_ONCE, ends=way)
        assert not_passed(case) == [("hangs_up", "fail")]
        assert any("delete_room_on_close" in note for note in case.notes)

    @pytest.mark.parametrize("way", ["transfer", "transfer_api"])
    def test_a_transfer_is_reported_and_is_no_hang_up(self, way, call, scenario):
        checks = GOODBYE.replace("hangs_up", "hangs_up, {action: transfers, to: '+12025550199'}")
        assert not_passed(call(scenario(checks), **BOOKS_AT_ONCE, ends=way)) == [("hangs_up", "fail")]

    def test_a_hang_up_cuts_the_goodbye(self, call, scenario):
        assert ("says", "fail") in not_passed(call(scenario(GOODBYE), **BOOKS_AT_ONCE, ends_early=True))

    def test_an_outbound_agent_gets_its_metadata_and_yields_in_its_first_seconds(self, call, scenario):
        early = scenario(BARGE_IN.replace("pause: 3.2", "pause: 0.5"))
        assert not_passed(call(early, 'metadata={"number": "+12025550123"}', greets=False, dials=True)) == []

    @pytest.mark.parametrize(("need", "cause"), [("dials", "metadata"), ("lists_participants", "Mock")])
    def test_what_our_room_lacks_is_not_the_agents_failure(self, need, cause, call, scenario):
        case = call(scenario(GOODBYE), **BOOKS_AT_ONCE, **{need: True})
        assert (case.status, case.fault, cause in case.reason) == ("error", "ours", True), case.reason

    def test_the_audio_stops_at_the_pause_and_not_at_the_clear_seconds_later(self, call, scenario, tmp_path):
        case = call(scenario(BARGE_IN), f"log={tmp_path / 'log'}", greets=False)
        states = re.findall(r"state (\w+) ([\d.]+)", (tmp_path / "log").read_text())
        (_, began_s), (_, paused_s), *_ = itertools.dropwhile(lambda state: state[0] != "speaking", states)
        start_s, end_s = case.speech["agent"][0]
        # A room stops up to 50 ms after the pause. The rest is for a busy machine.
        assert end_s - start_s == pytest.approx(float(paused_s) - float(began_s) + 0.025, abs=0.1)

    def test_a_reply_goes_on_after_a_false_interruption(self, call, scenario):
        unknown = BARGE_IN.replace(OBJECTION, "Pass the blue salt over here.").replace("pause: 1", "pause: 4")
        case = call(scenario(unknown), greets=False)
        (_, stopped_s), (resumed_s, _) = case.speech["agent"]
        assert (resumed_s - stopped_s > 2, [said.heard for said in case.words]) == (True, [LONG_ANSWER])

    def test_a_failed_model_is_an_error_and_not_silence(self, call):
        case = call("booking", voice_fails=True)
        assert (case.status, "key was refused" in case.reason) == ("error", True)

    @pytest.mark.parametrize(
        ("source", "cause"),
        [
            ("print('Hello.')", "no LiveKit agent"),
            ("import not_installed", "No module named 'not_installed'"),
            (
                "import os; from livekit import agents\n"
                "os.environ['VOICE_KEY'] = 'from-a-dotenv-file'\n"
                "async def entrypoint(ctx): raise KeyError('from-a-dotenv-file')\n"
                "if __name__ == '__main__': agents.cli.run_app(agents.WorkerOptions(entrypoint))",
                "raised KeyError: '***'",
            ),
        ],
    )
    def test_a_broken_file_gets_its_cause(self, source, cause, spec, tmp_path):
        (file := tmp_path / "agent.py").write_text(source)
        spec = f"{spec.partition(',file=')[0]},file={file}"
        (case,) = duplex_sim.run("booking", spec, out=tmp_path / "run", only="booking").cases
        assert (case.status, cause in case.reason) == ("error", True), case.reason
