from pathlib import Path

import numpy as np
import pytest
import soundfile

from duplex_sim.benchmarks.vocalbench.files import Key, ReplyRow, ScoredReply, SpokenQuestion
from duplex_sim.benchmarks.vocalbench.rules import (
    EMOTIONS,
    HARDEST_CONDITIONS,
    WEIGHTS,
    Protocol,
    acoustic_score,
    clarity_errors,
    holds_answer,
    overall,
    preserve_rate,
    wer_points,
)
from duplex_sim.benchmarks.vocalbench.scoring import followed, instruction_checks


@pytest.mark.parametrize(
    ("response", "answer", "right"),
    [
        ("It has twenty-one colours.", "21 colors", True),
        ("A party.", "art", True),
        ("The main cause of rain.", "because", False),
        ("Paris (not Lyon).", "Lyon", False),
    ],
)
def test_knowledge_matching(response, answer, right):
    assert holds_answer(response, answer) is right


def test_only_the_transcripts_ordinals_become_numbers():
    assert clarity_errors("1. Stir. 2. Bake.", "First, stir. 2nd bake") == (0, 4)
    assert clarity_errors("First, stir.", "First, stir.") == (1, 2)


def test_wer_points():
    assert [wer_points(wer) for wer in (0, 1.99, 2, 17.99, 18, 250)] == [10, 10, 9, 2, 1, 1]


@pytest.mark.parametrize(
    ("protocol", "figures", "published"),
    [
        (Protocol.ORIGINAL, [37.40, 2.8475, 3.959, 3.3, 14.89, 27.75, 83.59, 2.591, 6.128, 2.842], 57.107),
        (Protocol.REVISED, [54.70, 3.195, 3.959, 3.795, 28.67, 27.75, 79.787, 33.6, 35.4, 2.842], 56.919),
    ],
)
def test_llama_omnis_published_totals(protocol, figures, published):
    parts = dict(zip([*WEIGHTS[protocol], "wer"], figures, strict=True))
    assert overall(parts, protocol) == pytest.approx(published, abs=0.002)


def test_a_condition_preserves_no_more_than_all():
    means = dict(zip(HARDEST_CONDITIONS, [5, 4, 2, 2, 2, 2], strict=True))
    assert preserve_rate(4, means | {"white_noise-snr_20": 1}) == pytest.approx(100 * 4 / 6)


def test_the_acoustic_score_leaves_the_unknown_class_out():
    heard = dict(zip(EMOTIONS, [0.1, 0, 0, 0.3, 0], strict=True))
    assert acoustic_score(heard, [1, 2, 3, 5, 1]) == pytest.approx(4)


TARGET = "Have you seen the old red boat we once owned?"
ASKED = f"Say this in a happy voice at SPEED my speed. {TARGET}"  # half of its words are the target


def checks(tmp_path, protocol=Protocol.ORIGINAL, speed="twice", text=TARGET, seconds=1.0, happy=0.9, judge=1):
    for name, length in (("question.wav", 4), ("reply.wav", seconds)):
        soundfile.write(tmp_path / name, np.zeros(int(24_000 * length)), 24_000)
    fields = {"Sub-category": "With speed & emotion", "Text_emo": "happy"}
    question = SpokenQuestion(Qid="instruction-150", Question=ASKED.replace("SPEED", speed), **fields)
    reply = ScoredReply(
        "", Key("", 150), question, ReplyRow(prediction=text, asr_pred=text), tmp_path / "reply.wav"
    )
    reply.scores = {"s2t_score": judge, "emotions": happy and {"happy": happy}}
    return instruction_checks(reply, question, Path(tmp_path, "question.wav"), protocol, spoken=True)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, True),
        ({"seconds": 0.5}, False),
        ({"seconds": 1.5}, False),
        ({"speed": "half"}, False),
        ({"speed": "half", "seconds": 4}, True),
        ({"happy": 0.5}, False),
        ({"happy": None}, None),
        ({"happy": None, "seconds": 3}, False),
        ({"text": TARGET.replace("red", "blue")}, True),
        ({"text": TARGET.replace("old red", "new blue")}, False),
        ({"judge": 0}, True),
        ({"judge": 0, "protocol": Protocol.REVISED}, False),
        ({"text": f"Of course, here it is. {TARGET}", "protocol": Protocol.REVISED}, True),
    ],
)
def test_saying_a_sentence_back(tmp_path, change, expected):
    assert followed(checks(tmp_path, **change)) is expected
