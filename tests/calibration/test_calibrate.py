"""Figures are asserted only where the clock waits for the server, so they are the same on every machine."""

import asyncio
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import typer
from typer.testing import CliRunner

from duplex_sim.agents.remote import rtp
from duplex_sim.calibration import trials
from duplex_sim.calibration.metronome import QUESTION
from duplex_sim.calibration.trials import Accuracy
from duplex_sim.cli.calibrate import command
from duplex_sim.engine.line import RecordedLine
from duplex_sim.engine.settings import Settings
from tests.adapters.pacing import paced_by
from tests.adapters.real_bots import python_with

IN_PROCESS, PCM, OPUS = (each for each in trials.TRANSPORTS if each.clock == "lockstep")
PACED = [each for each in trials.TRANSPORTS if each.first_chunk == "onset"]
ON_THE_WALL = [each for each in trials.TRANSPORTS if each.clock == "wall" and each not in PACED]
(LIVEKIT,) = (each for each in ON_THE_WALL if each.name == "livekit")
ON_THE_WALL[ON_THE_WALL.index(LIVEKIT)] = pytest.param(LIVEKIT, marks=pytest.mark.peer)


def calibrate(*transports, conversations=1, each=3):
    return trials.calibrate(lambda *_: None, transports, conversations, each).transports


def test_lockstep_meets_its_targets_and_pcm_adds_nothing():
    here, pcm, opus = calibrate(IN_PROCESS, PCM, OPUS, conversations=2)
    assert here.measures == pcm.measures
    assert [each.meets_target for result in (here, opus) for each in result.measures.values()] == [True] * 6
    assert opus.measures["response_latency"].constant_ms == pytest.approx(2 * 2.5, abs=2)  # the codec's


def test_an_instrument_that_is_wrong_is_found_out(monkeypatch):
    send = RecordedLine.send
    monkeypatch.setattr(
        RecordedLine, "send", lambda line, event, after_ms=0: send(line, event, after_ms + 20)
    )
    (result,) = calibrate(IN_PROCESS)
    assert [each.bias_ms for each in result.measures.values()] == pytest.approx([20] * 3, abs=5)
    assert [each.meets_target for each in result.measures.values()] == [False] * 3


@pytest.mark.parametrize("transport", ON_THE_WALL, ids=lambda transport: transport.name)
def test_each_mock_server_holds_a_conversation(transport, monkeypatch):
    if transport is LIVEKIT:
        python_with("livekit")
    monkeypatch.setattr(trials, "Settings", lambda **_: Settings(max_lateness_ms=60_000))
    patient = [{"pause": 0.6}, {"say": QUESTION}, {"wait": "agent_starts"}, {"wait": "agent_finishes"}]
    timed = trials._case  # whose next question a slow machine could put before the reply
    monkeypatch.setattr(trials, "_case", lambda *arguments: timed(*arguments) | {"user": patient})
    (result,) = calibrate(transport, each=1)
    assert (result.conversations["ok"], result.measures["response_latency"].count) == (1, 1), result.problems


@pytest.mark.parametrize("transport", PACED, ids=lambda transport: transport.name)
def test_paced_media_adds_only_the_delay_of_its_codec_and_resamplers(transport, monkeypatch):
    calls, ticks, start = [], [], rtp.PacedConversation.start

    async def remember(call):
        await start(call)
        calls.append(call)

    async def keep_up():
        async with asyncio.timeout(30):
            while calls[0].receiver.packets < len(ticks):
                await asyncio.sleep(0.0005)
        ticks.append(None)

    monkeypatch.setattr(trials, "Settings", lambda **_: Settings(max_lateness_ms=60_000))
    monkeypatch.setattr(rtp.PacedConversation, "start", remember)
    monkeypatch.setattr(rtp, "time", SimpleNamespace(monotonic=lambda: len(ticks) / 50))
    monkeypatch.setattr(rtp.PacedConversation, "finish", lambda _: asyncio.sleep(0))
    with paced_by(keep_up):
        (result,) = calibrate(transport)
    assert [each.meets_target for each in result.measures.values()] == [True] * 3, result
    assert result.measures["response_latency"].bias_ms == pytest.approx(5, abs=2)


def test_invalid_conversations_are_counted_and_give_no_figure(monkeypatch):
    monkeypatch.setattr(trials, "Settings", lambda **given: Settings(**given | {"max_lateness_ms": -1}))
    (result,) = calibrate(replace(IN_PROCESS, clock="wall"), each=1)
    assert (result.conversations["invalid"], "was invalid" in result.problems[0]) == (1, True)
    assert result.measures["fcl"] == Accuracy(planned=1, count=0, errors_ms=[])


@pytest.mark.parametrize(("name", "module"), [("webrtc", "aiortc"), ("sip", "aiosipua")])
def test_a_transport_is_skipped_with_the_reason_when_its_extra_is_missing(name, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    (result,) = calibrate(*(each for each in trials.TRANSPORTS if each.name == name))
    assert (f"[{name}] extra" in result.skipped, result.measures, result.problems) == (True, {}, [])


def test_a_constant_delay_is_an_error_and_a_part_never_meets_a_target():
    assert Accuracy.of([99, 100, 101], 3, 20).meets_target is False
    assert [Accuracy.of([9, 10, 11], planned, 20).meets_target for planned in (3, 4)] == [True, None]


def test_livekit_is_skipped_with_the_reason_when_no_python_has_it(monkeypatch):
    monkeypatch.delenv("DUPLEX_SIM_LIVEKIT_PYTHON", raising=False)
    monkeypatch.setitem(sys.modules, "livekit", None)
    (result,) = calibrate(LIVEKIT)
    assert ("DUPLEX_SIM_LIVEKIT_PYTHON" in result.skipped, result.problems) == (True, [])


@pytest.mark.parametrize(
    ("errors_ms", "problems", "code"), [([1], [], 0), ([30], [], 1), ([], ["It failed."], 3)]
)
def test_the_command_exits_1_when_a_target_is_missed(errors_ms, problems, code, monkeypatch):
    measures = {"fcl": Accuracy.of(errors_ms, 1, 20)}
    result = trials.TransportResult(
        transport="pcm", clock="wall", target_ms=20, at_once=1, measures=measures, problems=problems
    )
    calibration = trials.Calibration(version="0", machine="any", transports=[result])
    monkeypatch.setattr(trials, "calibrate", lambda _: calibration)
    (app := typer.Typer()).command()(command)
    assert CliRunner().invoke(app).exit_code == code
