"""Calls whose speakers share one channel. Each is a mix of known speech, placed at known times."""

import csv
import functools
import json
import shutil

import numpy as np
import pytest

import duplex_sim
from duplex_sim.scoring.roles import decide
from duplex_sim.speech import diarization
from tests.calls.made import encode, exchange, save
from tests.sounds import AGENT, USER, channel, noise, seconds, speech

ANNOUNCER = "en_GB-cori-high"
NOTICE = "This call may be recorded for quality and training purposes."
DIALOGUE = [
    (0.5, AGENT, "Good morning and thank you for calling the station, what can I do for you today?"),
    (0.7, USER, "Could you tell me when the next train leaves?"),
    (1.6, AGENT, "The next one leaves from the far platform in about twenty minutes from now."),
    (0.6, USER, "No that is not the one I was asking about at all."),
    (2.6, AGENT, "There is another one along the river line about an hour after that one."),
    (0.6, USER, "That would suit me much better than the first."),
    (0.5, AGENT, "Then I will hold a seat for you by the window in the second carriage."),
]
LATENCIES_MS = [1600, 2600, 500]


def mixed(*turns):
    """Each turn is the silence before it, a voice and its words."""
    at, placed = 0, []
    for wait_s, voice, text in turns:
        placed.append((at + wait_s, said := speech(text, voice)))
        at += wait_s + seconds(said)
    return channel(at + 1, *placed)


@functools.cache
def call():
    return mixed(*DIALOGUE)


def scored(path, audio, first_speaker="agent", **options):
    return duplex_sim.score(save(path, audio), first_speaker=first_speaker, **options)


def assert_timed(case, latencies_ms=LATENCIES_MS):
    assert case.timing.response_latency_ms == pytest.approx(latencies_ms, abs=120)


def test_replies_are_timed_and_barge_in_figures_are_withheld(tmp_path):
    limits = {"response_latency_p50_ms": 2000, "max_cut_off": 0, "time_to_yield_p50_ms": 9000}
    results = scored(tmp_path / "a.wav", call(), limit=limits)
    (case,), (summary,) = results.cases, results.summary
    assert_timed(case)
    assert [moment.kind for moment in case.moments] == ["slow_reply"]
    assert (case.mono, case.agent_channel, summary.mono) == (True, "mono", True)
    for key in ("time_to_yield_p50_ms", "cut_off", "ignored_barge_in", "false_stop", "backchannels"):
        assert summary.figures[key].value is None
        assert "mono" in summary.figures[key].reason
    assert {limit.name for limit in results.limits if limit.passed} == {"response_latency_p50_ms"}


def test_the_same_sound_on_two_channels_is_mono(tmp_path):
    path = encode(tmp_path / "a.m4a", call()[:, None] * np.float32([1, 0.8]), "aac")
    (case,) = duplex_sim.score(path, first_speaker="agent").cases
    assert case.mono
    assert_timed(case)


def test_a_caller_who_says_hello_is_the_first_speaker(tmp_path):
    (case,) = scored(tmp_path / "a.wav", mixed((0.4, USER, "Hello?"), *DIALOGUE), "user").cases
    assert_timed(case, [500, *LATENCIES_MS])


SHORT_PHRASES = [(0.6, AGENT, "Hello."), (0.6, AGENT, "Welcome."), (0.6, AGENT, "Go ahead."), *DIALOGUE[1:]]


@pytest.mark.parametrize(
    ("first", "turns"), [("agent", DIALOGUE), ("agent", SHORT_PHRASES), ("user", DIALOGUE[1:])]
)
def test_an_announcement_is_not_the_first_speaker_and_invents_no_reply(tmp_path, first, turns):
    (case,) = scored(tmp_path / "a.wav", mixed((0.2, ANNOUNCER, NOTICE), *turns), first).cases
    assert_timed(case)
    assert case.speech["agent"][0][0] < 0.5
    assert any("announcement" in note for note in case.notes)


@pytest.mark.parametrize("voice", [AGENT, USER])
def test_one_voice_is_not_split_in_two(tmp_path, voice):
    (case,) = scored(tmp_path / "a.wav", mixed(*((wait, voice, text) for wait, _, text in DIALOGUE))).cases
    assert (case.status, case.timing.response_latency_ms) == ("invalid", [])
    assert "could not be told apart" in case.reason


def test_a_speaker_who_says_little_must_be_as_clear_as_one_who_says_much(tmp_path, monkeypatch):
    def unsure_of_the_caller(self, *samples, listen=diarization._Call._listen):
        votes, features = listen(self, *samples)
        theirs = min((np.flatnonzero(votes * side > 0.5) for side in (-1, 1)), key=len)
        votes[theirs[::2]] = 0
        return votes, features

    audio = mixed(*DIALOGUE[:3], *DIALOGUE[4::2])
    assert scored(tmp_path / "clear.wav", audio).cases[0].status == "ok"
    monkeypatch.setattr(diarization._Call, "_listen", unsure_of_the_caller)
    results = scored(tmp_path / "unclear.wav", audio, limit="max_slow_reply=0")
    assert (results.cases[0].status, results.passed) == ("invalid", False)


def test_an_announcement_and_an_agent_alone_are_not_taken_for_a_dialogue(tmp_path):
    (case,) = scored(tmp_path / "a.wav", mixed((0.2, ANNOUNCER, NOTICE), *DIALOGUE[::2])).cases
    assert (case.status, case.moments) == ("invalid", [])


def test_a_noisy_call_is_not_timed(tmp_path):
    (case,) = scored(tmp_path / "a.wav", call() + noise(len(call()), 0.6 * call().std())).cases
    assert (case.status, case.timing.response_latency_ms) == ("invalid", [])
    assert "too noisy" in case.reason


def test_a_call_that_cannot_be_timed_gets_its_words_and_rules(tmp_path):
    (rules := tmp_path / "rules.yaml").write_text(
        "rules:\n"
        "  - {id: notice, action: says, text: may be recorded}\n"
        "  - {id: purposes, action: never_says, speaker: user, text: training purposes}\n"
    )
    (case,) = scored(tmp_path / "a.wav", mixed((0.3, AGENT, NOTICE)), "user", rules=rules).cases
    assert case.status == "invalid"
    assert {check.rule: check.verdict for check in case.checks} == {"notice": "pass", "purposes": "fail"}
    assert all("words of both" in check.reason for check in case.checks)


def test_no_gate_is_met_until_the_first_speaker_is_known(tmp_path):
    limit = {"response_latency_p50_ms": 9000}
    (result,) = scored(tmp_path / "a.wav", call(), None, limit=limit, agent_channel="right").limits
    assert not result.passed
    assert "--first-speaker" in result.reason


def test_the_calls_decide_only_on_three_signs():
    signs = {"opens the call": "user", "talks more": "user", "replies later": "user"}
    assert decide([signs] * 5, usual=None).agent == "user"
    assert decide([signs] * 4, usual=None).agent is None
    for sign in signs:
        assert decide([signs | {sign: "agent"}] * 5, usual=None).agent is None


def test_a_folder_of_outbound_calls_is_turned_round(tmp_path):
    first = save(tmp_path / "calls" / "0.wav", mixed((0.4, USER, "Hello?"), *DIALOGUE))
    for number in range(1, 5):
        shutil.copy(first, first.with_stem(str(number)))
    results = duplex_sim.score(first.parent, limit={"response_latency_p50_ms": 9000})
    assert {(case.first_speaker, case.roles_assumed) for case in results.cases} == {("user", False)}
    assert_timed(results.cases[0], [500, *LATENCIES_MS])
    assert results.limits[0].passed


def test_mono_and_two_channel_calls_are_kept_apart(tmp_path, cli):
    save(tmp_path / "calls" / "mono.wav", mixed(*DIALOGUE[1:]))
    save(tmp_path / "calls" / "two.wav", exchange(0.6, 0.6, 0.6, 0.6))
    (tmp_path / "calls" / "calls.csv").write_text("file,First Speaker\nmono.wav,User\n")
    command = ["score", "calls", "--out", "review", "--agent-channel", "right", "--first-speaker", "agent"]
    done = cli(*command, "--limit", "response_latency_p50_ms=1000", "--export", "tables")
    results = json.loads((tmp_path / "review" / "results.json").read_bytes())
    medians = {s.get("mono", False): s["timing"]["response_latency_ms"]["p50"] for s in results["summary"]}
    assert medians == pytest.approx({True: 1600, False: 600}, abs=120)
    assert done.returncode == 1  # pooled, the median would meet the limit
    assert "Mono calls" in done.stdout
    assert "Mono calls" in (tmp_path / "review" / "report.html").read_text()
    with (tmp_path / "tables" / "results.csv").open(encoding="utf-8-sig") as file:
        assert {row["agent"] for row in csv.DictReader(file)} == {"", "mono calls"}

    again = duplex_sim.score(tmp_path / "calls", out=tmp_path / "review")
    assert "2 of 2 calls had not changed, and were reused." in again.notes
    (tmp_path / "calls" / "calls.csv").write_text("file,first_speaker\nmono.wav,agent\n")
    again = duplex_sim.score(tmp_path / "calls", out=tmp_path / "review")
    assert "1 of 2 calls had not changed, and were reused." in again.notes
    assert_timed(next(case for case in again.cases if case.mono), [600, 600])

    compared = json.loads(cli("compare", "review", "review", "--json").stdout)["comparisons"]
    assert [(each.get("mono", False), each["calls"]) for each in compared] == [
        (False, [1, 1]),
        (True, [1, 1]),
    ]
    for kind in ("mono", "two"):
        duplex_sim.score(tmp_path / "calls" / f"{kind}.wav", out=tmp_path / kind)
    refused = cli("compare", "mono", "two")
    assert refused.returncode == 2
    assert "mono calls cannot be compared" in refused.stderr


def test_a_misspelt_first_speaker_is_refused(tmp_path):
    save(tmp_path / "a.wav", np.zeros(2400))
    (tmp_path / "calls.csv").write_text("file,first_speaker\na.wav,left\n")
    with pytest.raises(duplex_sim.InputError, match="'left' is not a valid first_speaker"):
        duplex_sim.score(tmp_path)
