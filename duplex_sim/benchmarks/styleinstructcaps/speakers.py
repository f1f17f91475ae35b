"""The speaker axes, on embedded captions: verification (axis 4) and consistency (axis 5)."""

import itertools
import random
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from duplex_sim.benchmarks.results import FRACTION, BenchResults
from duplex_sim.benchmarks.styleinstructcaps.files import EvalSet, Record
from duplex_sim.errors import InputError, require
from duplex_sim.models.hub import load_pretrained, require_local
from duplex_sim.progress import Progress


def cluster(embeddings: ArrayLike, speakers: int) -> list[int]:
    k_means = require("sklearn.cluster", "bench", "Speaker consistency").KMeans
    with warnings.catch_warnings(action="ignore"):  # repeated captions can leave clusters empty
        labels: list[int] = k_means(speakers, n_init=20, random_state=42).fit_predict(embeddings).tolist()
    return labels


def consistency(embeddings: ArrayLike, speakers: Sequence[str], clusters: Sequence[int]) -> dict[str, Any]:
    """Needs two speakers. A figure that is undefined for these clusters is None."""
    metrics = require("sklearn.metrics", "bench", "Speaker consistency")
    points = np.asarray(embeddings, dtype=np.float64)
    groups = [points[np.asarray(speakers) == speaker] for speaker in sorted(set(speakers))]
    centres = [group.mean(axis=0) for group in groups]
    separation = float(np.mean([np.linalg.norm(a - b) for a, b in itertools.combinations(centres, 2)]))
    # Subtracting each group's first point makes the variance of equal captions exactly 0.
    variance = float(np.mean([(group - group[0]).var(axis=0).mean() for group in groups]))
    defined = 1 < len(set(clusters)) < len(points)
    return {
        "ari": metrics.adjusted_rand_score(speakers, clusters),
        "nmi": metrics.normalized_mutual_info_score(speakers, clusters),
        "purity": metrics.cluster.contingency_matrix(speakers, clusters).max(axis=0).sum() / len(points),
        "separation": separation,
        "intra_variance": variance,
        "fisher_ratio": separation / variance if variance else None,
        "silhouette": float(metrics.silhouette_score(points, clusters, metric="cosine")) if defined else None,
        "davies_bouldin": float(metrics.davies_bouldin_score(points, clusters)) if defined else None,
    }


OFFICIAL_EMBEDDER = "intfloat/e5-base-v2"

Vectors = NDArray[np.float32]

_BATCH = 16
_CURE = f"Name a text encoder on the Hugging Face hub, such as {OFFICIAL_EMBEDDER}, or a folder holding one."


class Embedder:
    """Turns captions into unit vectors, with the prefix and pooling that E5 models are trained for."""

    def __init__(self, model: str, progress: Progress) -> None:
        require_local("Embedding captions")
        (self._tokenizer, self._network), self.revision = load_pretrained(model, _read_encoder, _CURE)
        self._progress = progress

    def __call__(self, captions: Sequence[str]) -> Vectors:
        import torch

        distinct = sorted(set(captions), key=lambda text: (len(text), text))  # Similar lengths pad less.
        vectors: dict[str, Vectors] = {}
        for start in range(0, len(distinct), _BATCH):
            self._progress("Embedding captions", start, len(distinct))
            batch = distinct[start : start + _BATCH]
            texts = [f"query: {caption}" for caption in batch]
            tokens = self._tokenizer(
                texts, padding=True, truncation=True, max_length=512, return_tensors="pt"
            )
            with torch.inference_mode():
                states = self._network(**tokens).last_hidden_state
            # After scaling to unit length, the sum over real tokens is the same as their mean.
            total = (states * tokens["attention_mask"].unsqueeze(-1)).sum(dim=1)
            vectors.update(zip(batch, torch.nn.functional.normalize(total, dim=1).numpy(), strict=True))
        self._progress("Embedding captions", len(distinct), len(distinct))
        return np.stack([vectors[caption] for caption in captions])


def _read_encoder(folder: Path) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModel, AutoTokenizer

    network = AutoModel.from_pretrained(folder, dtype=torch.float32)
    if network.main_input_name != "input_ids" or network.config.is_encoder_decoder:
        raise ValueError(f"it is a {network.config.model_type} model")
    return AutoTokenizer.from_pretrained(folder), network


T = TypeVar("T")
Trial = tuple[str, str]

TRIALS_OF_EACH_KIND = 4800
_SEED = 42


def draw_trials(clips_by_speaker: Mapping[str, Sequence[str]]) -> tuple[list[Trial], list[Trial]]:
    """Returns same-speaker and different-speaker pairs. Needs two speakers, and two clips of one of them.

    The random draws follow the official sampler's seed and order, so the same file gives the same trials.
    Removing even a shuffle that looks useless would move the generator, and so change the EER.
    """
    rng = random.Random(_SEED)
    with_pairs = {speaker: clips for speaker, clips in clips_by_speaker.items() if len(clips) > 1}
    return _same_speaker(with_pairs, rng), _different_speakers(clips_by_speaker, rng)


def _shuffled(things: Sequence[T], rng: random.Random) -> list[T]:
    things = list(things)
    rng.shuffle(things)
    return things


def _endless(things: list[T], rng: random.Random) -> Iterator[T]:
    while True:
        yield from things
        rng.shuffle(things)


def _shares(speakers: Sequence[str], rng: random.Random) -> dict[str, int]:
    each, spare = divmod(TRIALS_OF_EACH_KIND, len(speakers))
    return {speaker: each + (place < spare) for place, speaker in enumerate(_shuffled(speakers, rng))}


def _same_speaker(clips: Mapping[str, Sequence[str]], rng: random.Random) -> list[Trial]:
    speaker_of = {clip: speaker for speaker in clips for clip in clips[speaker]}
    pool = _shuffled(list(speaker_of), rng)
    anchors: list[str] = []
    for speaker, share in _shares(list(clips), rng).items():
        own = _shuffled([clip for clip in pool if speaker_of[clip] == speaker], rng)[:share]
        anchors += own + rng.choices(own, k=share - len(own))
    return [
        (anchor, rng.choice([clip for clip in clips[speaker_of[anchor]] if clip != anchor]))
        for anchor in _shuffled(anchors, rng)
    ]


def _different_speakers(clips: Mapping[str, Sequence[str]], rng: random.Random) -> list[Trial]:
    pairs: list[Trial] = []
    uses: Counter[str] = Counter()
    met: set[frozenset[str]] = set()
    for speaker, share in _shares(list(clips), rng).items():
        anchors = _endless(_shuffled(clips[speaker], rng), rng)
        others = _endless(_shuffled([other for other in clips if other != speaker], rng), rng)
        for _ in range(share):
            anchor = next(anchors)
            # Prefer an unused pair. When none is left we repeat one; the official sampler keeps searching.
            partner = min(clips[next(others)], key=lambda clip: ({anchor, clip} in met, uses[clip]))
            pairs.append((anchor, partner))
            met.add(frozenset((anchor, partner)))
            uses.update((anchor, partner))
    return pairs


def verify(same_speaker: Sequence[int], similarities: ArrayLike) -> dict[str, Any]:
    """Needs trials of both kinds. A trial is accepted when its similarity reaches the threshold."""
    metrics = require("sklearn.metrics", "bench", "Speaker verification")
    false_alarms, hits, thresholds = metrics.roc_curve(same_speaker, similarities)
    nearest = int(np.argmin(np.abs(1 - hits - false_alarms)))

    def min_cost(target_prior: float) -> float:
        # The official search leaves out the curve's first point, which rejects every trial.
        return float(np.min((target_prior * (1 - hits) + (1 - target_prior) * false_alarms)[1:]))

    return {
        "auc": float(metrics.auc(false_alarms, hits)),
        "eer": float(false_alarms[nearest]),
        "eer_threshold": float(thresholds[nearest]) if nearest else None,
        "min_dcf": min_cost(0.01),
        "dcf10": min_cost(0.001),
    }


class SpeakerCaption(NamedTuple):
    speaker: str
    caption: str


def one_caption_each(records: Sequence[Record]) -> dict[str, SpeakerCaption]:
    """Each clip's first caption in the string order of keys, as officially. So prompt10 precedes prompt1_."""
    return {
        r.wav_path: SpeakerCaption(r.speaker, r.texts[min(r.texts)]) for r in records if r.speaker and r.texts
    }


def every_caption(records: Sequence[Record]) -> list[SpeakerCaption]:
    return [SpeakerCaption(r.speaker, text) for r in records if r.speaker for text in r.texts.values()]


def add_verification(one: EvalSet, records: Sequence[Record], embed: Embedder, results: BenchResults) -> None:
    """Raises InputError when the records are too few."""
    captions = one_caption_each(records)
    clips: dict[str, list[str]] = {}
    for clip, (speaker, _) in captions.items():
        clips.setdefault(speaker, []).append(clip)
    if not 1 < len(clips) < len(captions):
        raise InputError("verification needs captions of two speakers, and of two clips of one of them.")
    embedded = embed([caption for _, caption in captions.values()]).astype(np.float64)
    vectors = dict(zip(captions, embedded, strict=True))
    same, different = draw_trials(clips)
    similarities = [vectors[a] @ vectors[b] for a, b in same + different]
    # Equal captions must tie, though their vectors have unit length only to within rounding.
    equal = [captions[a].caption == captions[b].caption for a, b in same + different]
    found = verify([1] * len(same) + [0] * len(different), np.where(equal, 1, similarities))
    for name in ("eer", "auc", "min_dcf"):
        results.add(one.prefix + name, found.pop(name), len(captions), unit=FRACTION)
    if found["eer_threshold"] is None:
        results.absent(f"{one.prefix}eer", "all trials score alike, for which the official rule gives 0.")
    if len(set(map(frozenset, different))) < len(different):
        results.note(f"The {one.name} set has too few clips for the official trials, so pairs are repeated.")
    line = {"set": one.name, "speakers": len(clips), "trials": len(similarities)}
    results.tables.setdefault("Verification", []).append(line | found)


def add_consistency(one: EvalSet, records: Sequence[Record], embed: Embedder, results: BenchResults) -> None:
    captions = every_caption(records)
    speakers = [speaker for speaker, _ in captions]
    if not 1 < len(set(speakers)) < len(captions):
        raise InputError("consistency needs captions of two speakers, and two captions of one of them.")
    vectors = embed([caption for _, caption in captions])
    found = consistency(vectors, speakers, cluster(vectors, len(set(speakers))))
    units = {"ari": "0 by chance, 1 at best", "nmi": FRACTION, "purity": FRACTION, "separation": "on 0 to 2"}
    for name, unit in units.items():
        results.add(one.prefix + name, found.pop(name), len(captions), unit=unit)
    results.tables.setdefault("Consistency", []).append({"set": one.name, **found})
