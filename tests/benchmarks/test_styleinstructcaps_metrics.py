import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from duplex_sim.benchmarks.judging import Ruling
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.benchmarks.styleinstructcaps.files import META, Record
from duplex_sim.benchmarks.styleinstructcaps.scoring import add_rulings
from duplex_sim.benchmarks.styleinstructcaps.speakers import (
    cluster,
    consistency,
    draw_trials,
    every_caption,
    one_caption_each,
    verify,
)
from duplex_sim.rows import read_rows
from tests.reference_data import reference_data


def reference(name):
    return [row.fields for row in read_rows(reference_data("styleinstructcaps") / name)]


def test_verification_equals_the_official_script():
    for case in reference("verification.jsonl"):
        expected = [case["expected"][key] for key in ("AUC", "EER", "EER_threshold", "minDCF", "DCF10")]
        assert list(verify(case["labels"], case["scores"]).values()) == pytest.approx(expected, abs=1e-12)


def test_consistency_equals_the_official_script():
    keys = ["Adjusted_Rand_Index", "Normalized_Mutual_Information", "Purity", "Inter_class_separation"]
    keys += ["Intra_class_variance", "Fisher_Ratio", "Silhouette_Score_Cosine", "Davies_Bouldin_Index"]
    for case in reference("clustering.jsonl"):
        points, names = case["embeddings"], case["speaker_ids"]
        for labels in (case["kmeans_labels"], cluster(points, len(set(names)))):
            assert list(consistency(points, names, labels).values()) == pytest.approx(
                [case["expected"][k] for k in keys]
            )


def test_the_speaker_axes_take_the_official_captions():
    records = [Record(**fields) for fields in reference("captions.json")]
    expected = reference("summary.json")[0]["captions"]
    by_speaker = expected["verification_caption_by_speaker_and_utterance"]
    assert one_caption_each(records) == {
        clip: (speaker, caption) for speaker in by_speaker for clip, caption in by_speaker[speaker].items()
    }
    pairs = zip(expected["clustering_speaker_ids"], expected["clustering_captions"], strict=True)
    assert every_caption(records) == list(pairs)


def test_the_official_verdicts_give_the_official_totals():
    replies, totals = reference("judge_replies.jsonl"), reference("summary.json")[0]
    results = BenchResults(benchmark="")
    for axis, parts in (
        ("hallucination", ("rating", "severity")),
        ("instruction_following", ("outcome", "rating")),
    ):
        verdicts = [
            dict(zip(parts, r["expected"].values(), strict=True)) for r in replies if r["axis"] == axis
        ]
        rulings = [({"key": "k", "task": "t"}, Ruling(verdict)) for verdict in verdicts]
        add_rulings(axis.replace("_", "-"), META, rulings, results)
    made_up, following = totals["hallucination"], totals["instruction_following"]
    assert results.metrics == pytest.approx(
        {
            "hallucination": made_up["mean_hallucination_count"],
            **{
                f"hallucination_{k.lower()}": 100 * n / 7 for k, n in made_up["severity_distribution"].items()
            },
            "ifa_score": following["instruction_following_score"]["mean"],
            "ifa_rate": 100 * following["instruction_following_accuracy"]["accuracy"],
        }
    )
    spread = json.loads(results.model_dump_json())["tables"]["Spread of the ratings"][1]
    official = following["instruction_following_score"]
    assert (spread["median"], spread["deviation"]) == pytest.approx((official["median"], official["std"]))


@given(st.lists(st.integers(0, 12), min_size=1), st.lists(st.integers(0, 12), min_size=1))
def test_min_dcf_is_the_least_over_every_threshold(same, different):
    costs = [
        0.01 * np.mean(np.less(same, threshold)) + 0.99 * np.mean(np.greater_equal(different, threshold))
        for threshold in same + different
    ]
    assert verify([1] * len(same) + [0] * len(different), same + different)["min_dcf"] == pytest.approx(
        min(costs)
    )


def test_min_dcf_never_tries_rejecting_everything():
    assert verify([0, 1], [0.9, 0.1])["min_dcf"] == pytest.approx(0.99)


def test_trials_are_balanced_and_repeatable():
    clips = {speaker: [f"{speaker}{n}" for n in range(20)] for speaker in "abcdefghijklmnop"}
    same, different = draw_trials(clips)
    assert all(a[0] == b[0] and a != b for a, b in same)
    assert all(a[0] != b[0] for a, b in different)
    assert len(set(map(frozenset, different))) == 4800
    assert Counter(a[0] for a, _ in same) == Counter(a[0] for a, _ in different) == dict.fromkeys(clips, 300)
    assert draw_trials(clips) == (same, different)


def test_consistency_by_hand():
    found = consistency([[0, 1], [0, 3], [4, 5], [4, 5]], list("aabb"), [0, 1, 1, 1])
    assert [found[n] for n in ("purity", "separation", "intra_variance", "fisher_ratio")] == [
        0.75,
        5,
        0.25,
        20,
    ]
