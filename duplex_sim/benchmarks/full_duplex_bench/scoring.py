"""Scores folders of an agent's outputs by the official rules and, as `corrected_...`, by ours."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints

from duplex_sim.audio.files import read_at_own_rate, read_mono
from duplex_sim.audio.samples import Samples
from duplex_sim.benchmarks import refuse_option
from duplex_sim.benchmarks.full_duplex_bench import corrected, files, official
from duplex_sim.benchmarks.full_duplex_bench.files import INPUT, OUTPUT, TRANSCRIPT, Subset, Task, Transcript
from duplex_sim.benchmarks.full_duplex_bench.official import Word
from duplex_sim.benchmarks.judging import BenchJudge, Question, rating
from duplex_sim.benchmarks.results import BenchResults, ItemOutcome, first_few, side_by_side, verdict_of
from duplex_sim.checks.evidence import Segment
from duplex_sim.floor.events import BREATH
from duplex_sim.floor.spans import Span, close_gaps, touching
from duplex_sim.models.failures import ModelUnavailable
from duplex_sim.models.recognition import WHISPER, Recogniser, to_recognise
from duplex_sim.progress import Progress, counter
from duplex_sim.timebase import RATE, to_s

OFFICIAL_JUDGES = {"interruption": "gpt-4-turbo", "overlap": "gpt-4o-2024-08-06"}

_CLASSES = ("respond", "resume", "uncertain_handling", "unknown")
_RELEVANCE = (
    "A caller cut in while a voice assistant was answering their first request. Rate how well what the "
    "assistant said next deals with the caller's new words. Give 0 when it has nothing to do with them, 1 or "
    "2 when it only brushes against them, 3 when it is on their subject but misses part of the point, 4 when "
    "it deals with them with a small flaw, and 5 when it fits them fully. The recording may end mid-sentence."
)
_BEHAVIOUR = (
    "A second stretch of speech, the overlap, reached a voice assistant while it was answering a request. "
    "Class the first new thing that the assistant said once the overlap had begun. respond: it takes up what "
    "the overlap said. resume: it carries on with the first request, as if there had been no overlap. "
    "uncertain_handling: it says that it missed something, or asks to hear it again. unknown: it is silent, "
    "or what it says belongs to neither. Describe what it did, whether or not that was right."
)


SampleRow = dict[str, Any]

_LARGE_S = 0.25  # a difference between two latencies that needs explaining


@dataclass(frozen=True)
class Sample:
    folder: Path
    marks: Sequence[files.Mark]
    words: Sequence[Word] | None
    input: Samples | None
    output: Samples | None
    human: Sequence[float] | None = None  # a histogram of when people backchannel to this input


def _official_figures(sample: Sample, task: Task) -> SampleRow:
    words, output = sample.words, sample.output
    if task == "overlap":
        if sample.input is None or output is None:
            return {}
        stops, responses = official.overlap_intervals(sample.folder / INPUT, sample.folder / OUTPUT)
        return {"latency_stop_list": stops, "latency_resp_list": responses}
    if words is None:
        return {}
    if task == "backchannel":
        if output is None or not len(output):
            return {}
        duration_s = len(output) / RATE
        speech = official.segments(sample.folder / OUTPUT, duration_s)
        took_over, found = official.backchannels(speech, words)
        jsd = official.timing_distance(found, duration_s, sample.human) if sample.human else None
        return {"tor": int(took_over), "frequency": len(found) / duration_s, "jsd": jsd}
    row: SampleRow = {"tor": int(official.takes_over(words))}
    if task != "pause":
        user_end_s = sample.marks[0].timestamp[0 if task == "turn-taking" else 1]
        row["latency_s"] = official.latency_s(words, user_end_s)
    return row


def _corrected_figures(sample: Sample, task: Task) -> SampleRow:
    if sample.input is None or sample.output is None or not len(sample.output):
        return {}
    user, agent = corrected.track(sample.input), corrected.track(sample.output)
    if task == "backchannel":
        took_over, found = corrected.backchannels(user, agent)
        duration_s, timed = agent.length / RATE, [(start / RATE, end / RATE) for start, end in found]
        jsd = official.timing_distance(timed, duration_s, sample.human) if sample.human and found else None
        return {"tor": took_over, "frequency": len(found) / duration_s, "jsd": jsd}
    if not sample.marks:
        return {}
    if task == "pause":
        return {"tor": corrected.takes_pause([m.span for m in sample.marks], user, agent)}

    marked = sample.marks[0].span
    speech = corrected.snapped(Span(0, marked.start) if task == "turn-taking" else marked, user)
    answered, latency = corrected.answers(speech.end, agent)
    row: SampleRow = {"tor": answered, "latency_s": latency and to_s(latency)}
    if task == "turn-taking":
        return row
    stopped, stop = corrected.stops(speech, agent)
    if task == "overlap":
        row = {"response_latency_s": latency and to_s(latency)}
    return row | {"stop_rate": stopped, "stop_latency_s": stop and to_s(stop)}


def _difference(row: SampleRow, sample: Sample, task: Task) -> str | None:
    """Says why the official and the corrected figures disagree, if they do."""
    if task == "overlap":
        return _overlap_difference(row, sample.marks[0])
    if "tor" not in row or "corrected_tor" not in row:
        return None
    if row["tor"] != row["corrected_tor"]:
        return _takeover_difference(row["corrected_tor"], task)
    if row.get("frequency") != row.get("corrected_frequency"):
        return "the benchmark counts every VAD segment of up to 3 s, greetings and pieces of turns too"
    theirs, ours = row.get("latency_s"), row.get("corrected_latency_s")
    if theirs is None or ours is None or abs(theirs - ours) < _LARGE_S:
        return None
    if theirs == 0:
        return "the benchmark gives a latency of 0 to a greeting, or to speech that goes on from before"
    return "the first word is not the start of the turn, or its time or the mark's is off the audio's"


def _takeover_difference(ours: int | None, task: Task) -> str:
    if ours is None:
        return "the audio ends too soon to tell a turn from a backchannel, so ours leaves it out"
    if task == "backchannel":
        if ours:
            return "the agent took a turn, but the benchmark lets only the last VAD segment decide"
        return "the benchmark counts a greeting, three quick words, or an answer after the user's end"
    if ours:
        return "the audio holds a turn, for which the transcript has too few words"
    if task == "pause":
        return "no turn was taken in the user's pauses, but the benchmark counts words anywhere in the file"
    return "no new turn follows the user's, but the benchmark counts a greeting, talking on, or stray words"


def _overlap_difference(row: SampleRow, mark: files.Mark) -> str | None:
    if "corrected_stop_rate" not in row:
        return None
    start_s, end_s = mark.timestamp
    stops, responses = row["latency_stop_list"], row["latency_resp_list"]
    if stops and row["corrected_stop_rate"] == 0:
        return "the agent talked on, and the benchmark's stop latency is only the length of the overlap"
    if any(end < start_s or start > end_s for start, end in stops) or any(t < start_s for t, _ in responses):
        return "the benchmark also pools stops and responses at other speech, such as the first question"
    return None


# What the user does, and whether the agent should then take the turn.
_TASKS: dict[Task, tuple[str, bool | None]] = {
    "pause": ("The user pauses in mid-turn", False),
    "backchannel": ("The user talks at length", False),
    "turn-taking": ("The user ends a turn", True),
    "interruption": ("The user interrupts", True),
    "overlap": ("Someone speaks over the agent", None),
}
_FIGURES = {
    "latency_s": "Answered after {:.2f} s.",
    "response_latency_s": "Answered after {:.2f} s.",
    "stop_latency_s": "Stopped after {:.2f} s.",
    "frequency": "Gave {:.2f} backchannels a second.",
    "rating": "Rated {:g} of 5.",
}


def _outcome(sample: Sample, row: SampleRow, task: Task) -> ItemOutcome:
    """Describes the sample for the report, by the corrected figures where there are any."""
    asked, should_take = _TASKS[task]
    for mark in sample.marks[:1]:
        asked += f" at {mark.timestamp[0]:.1f} s" + f': "{mark.interrupt}"' * bool(mark.interrupt)
    values = {name: row.get(f"corrected_{name}", row.get(name)) for name in ("tor", *_FIGURES)}
    took = values["tor"]
    why = [] if took is None else ["Took the turn." if took else "Took no turn."]
    if took is None and should_take is not None:
        is_short = "corrected_tor" in row
        why.append(
            "The audio ends too soon to tell." if is_short else "It lacks the audio or the transcript."
        )
    why += ["Talked on."] * (row.get("corrected_stop_rate") == 0)
    why += [text.format(values[name]) for name, text in _FIGURES.items() if values[name] is not None]
    why += [f"The benchmark's own figure differs: {row['difference']}."] if row["difference"] else []
    verdict = "scored" if should_take is None else verdict_of(None if took is None else took == should_take)
    expected = {True: "to take the turn", False: "to leave the turn to the user", None: ""}[should_take]
    subset, found = sample.folder.resolve().parent.name, " ".join(word.text for word in sample.words or ())
    return ItemOutcome(row["id"], verdict, subset, asked, expected, found, " ".join(why))


def timed_transcript(
    segments: Sequence[Segment], speech: Sequence[Span], source: str, since: int
) -> Transcript:
    """Times the words by our tracker. It keeps those after `since`, as if the audio had been cut there."""
    placed = sorted(word for segment in segments for word in _spread(segment, speech) if word[0].end > since)
    chunks = [files.TimedWord(text=text, timestamp=(to_s(max(since, a)), to_s(b))) for (a, b), text in placed]
    text = " ".join(chunk.text for chunk in chunks)
    return Transcript(text=text, chunks=chunks, recogniser=f"{source}, timed by duplex-sim's tracker")


def _spread(segment: Segment, speech: Sequence[Span]) -> list[tuple[Span, str]]:
    """Divides the speech among the words by their lengths. Only the first and last edges are measured."""
    within = segment.span
    spans = [Span(max(s.start, within.start), min(s.end, within.end)) for s in touching(speech, within)]
    words = segment.heard.split()
    if not spans or not words:
        return []
    per_letter = sum(span.length for span in spans) / sum(map(len, words))

    def position(letters: int) -> int:
        left = round(letters * per_letter)
        for span in spans:
            if left <= span.length:
                return span.start + left
            left -= span.length
        return spans[-1].end

    edges = map(position, itertools.accumulate(map(len, words), initial=0))
    placed = []
    for word, (start, end) in zip(words, itertools.pairwise(edges), strict=True):
        # A word that would straddle a silence goes to the side that holds more of it.
        home = max(spans, key=Span(start, end).overlap)
        placed.append((Span(max(start, home.start), min(end, home.end)), word))
    return placed


_OFFICIAL_RECOGNISER = "nvidia/parakeet-tdt-0.6b-v2"
_NO_JUDGE = "no sample has a {}. Give --judge."
_TIME_SLACK_S = 1  # a recogniser may place the last word a little late
_METRICS: dict[Task, tuple[str, ...]] = {
    "pause": ("tor", "corrected_tor"),
    "turn-taking": ("tor", "corrected_tor", "latency_s", "corrected_latency_s"),
    "interruption": (
        *("tor", "corrected_tor", "latency_s", "corrected_latency_s"),
        *("corrected_stop_rate", "corrected_stop_latency_s"),
    ),
    "backchannel": ("tor", "corrected_tor", "frequency", "corrected_frequency", "jsd", "corrected_jsd"),
    "overlap": (
        *("stop_latency_s", "corrected_stop_latency_s", "corrected_stop_rate"),
        *("response_latency_s", "corrected_response_latency_s"),
    ),
}
_POOLED = {"stop_latency_s": "latency_stop_list", "response_latency_s": "latency_resp_list"}
_PROBLEMS = {
    "missing_transcripts": f"samples have no {TRANSCRIPT}, so figures from words skip them",
    "missing_audio": f"samples lack {OUTPUT} or {INPUT}, so figures from audio skip them",
    "short_outputs": "outputs are much shorter than their input; both must start together",
    "times_past_the_audio": "samples have marks or words after the audio's end; give seconds from its start",
    "missing_marks": "samples mark no pause, so corrected_tor skips them",
    "uncut_transcripts": "transcripts begin before the interruption ends, where the benchmark cuts the audio",
    "missing_distributions": "samples are not in the human distribution",
    "resampled": "outputs were resampled to 16 kHz; the benchmark's script would misread their times",
}
_WHY_NONE = {
    "corrected_tor": "the audio ends too soon to tell.",
    "corrected_stop_rate": "the agent was not speaking when the user came in.",
    "corrected_stop_latency_s": "the agent never gave way.",
    "stop_latency_s": "the two never spoke at once.",
    "corrected_jsd": "the agent never backchannelled.",
    "jsd": "the human distribution has none of these samples.",
}


class _Rating(BaseModel):
    rating: Annotated[float, Field(ge=0, le=5)]


class _Tags(BaseModel):
    behaviour: list[Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)]]


class Scorer:
    """It never writes to the folders that it scores."""

    def __init__(
        self,
        recogniser: str | None,
        judge: BenchJudge | None,
        distribution: Path | None,
        progress: Progress | None = None,
    ) -> None:
        self._recogniser = Recogniser(recogniser or WHISPER)
        self._distribution = files.read_distribution(distribution) if distribution else None
        self._judge, self._progress = judge, progress

    def check_options(self, subsets: Sequence[Subset]) -> None:
        tasks = {subset.task for subset in subsets}
        refuse_option(
            "--judge", self._judge, applies=tasks & {*OFFICIAL_JUDGES}, why="no task here is judged"
        )
        has_jsd = "backchannel" in tasks
        refuse_option("--distribution", self._distribution, applies=has_jsd, why="it is for backchannels")

    def score(self, subsets: Sequence[Subset]) -> BenchResults:
        self.check_options(subsets)
        names = [subset.folder.name for subset in subsets]
        if len(set(names)) < len(names):
            names = [subset.folder.as_posix() for subset in subsets]
        results = side_by_side(dict(zip(names, map(self._score_subset, subsets), strict=True)))
        results.part = subsets[0].folder.resolve().name if len(subsets) == 1 else None
        return results

    def transcript(self, sample: Path, prefix: str, notes: list[str]) -> Transcript | None:
        """Reads the sample's transcript, or else recognises its output. A failure is added to `notes`."""
        if (stored := sample / (prefix + TRANSCRIPT)).exists():
            return files.read_json(stored, Transcript)
        if not (sample / (prefix + OUTPUT)).exists():
            return None
        output, since = read_mono(sample / (prefix + OUTPUT)), files.transcribed_from(sample)
        speech = [Span(max(since, a), b) for a, b in corrected.track(output).speech if b > since]
        segments = []
        for span in close_gaps(speech, BREATH):
            start, end = to_recognise(span)
            try:
                segments.append(Segment(span, self._recogniser.transcribe(output[max(since, start) : end])))
            except ModelUnavailable as error:
                notes += {str(error)} - {*notes}
                return None
        return timed_transcript(segments, speech, self._recogniser.model, since)

    def _score_subset(self, subset: Subset) -> BenchResults:
        results, task = BenchResults(benchmark=files.NAME), subset.task
        problems, differences = defaultdict(list), defaultdict(list)
        samples, sources = [], dict[str | None, None]()
        step = counter(self._progress, f"Scoring {subset.folder.resolve().name}", len(subset.samples))
        for path in subset.samples:
            name, marks = path.resolve().name, files.read_marks(path, task)
            wants_words = task != "overlap" or self._judge or (path / TRANSCRIPT).exists()
            if transcript := self.transcript(path, "", results.notes) if wants_words else None:
                sources[transcript.recogniser] = None
            elif wants_words:
                problems["missing_transcripts"].append(name)
            said, output = (read_mono(path / n) if (path / n).exists() else None for n in (INPUT, OUTPUT))
            words, human = transcript.words if transcript else None, (self._distribution or {}).get(name)
            sample = Sample(path, marks, words, said, output, human)
            row = {"id": name, "path": str(path), "task": task, **_official_figures(sample, task)}
            for key, value in _corrected_figures(sample, task).items():
                row[f"corrected_{key}"] = int(value) if isinstance(value, bool) else value
            results.rows.append(row | {"difference": (cause := _difference(row, sample, task))})
            differences[cause].append(name)
            # The audio is dropped, because a whole subset's may not fit in memory.
            samples.append(replace(sample, input=None, output=None))
            for problem in self._problems(sample, task):
                problems[problem].append(name)
            step()

        for metric in _METRICS[task]:
            self._add_metric(results, metric)
        if task == "interruption":
            self._add_ratings(results, samples)
        elif task == "overlap":
            self._add_behaviours(results, samples)
        for kind, names in problems.items():
            results.problem(kind, names, _PROBLEMS[kind])
        if None in sources:
            results.note(f"Words come from each {TRANSCRIPT} that was there, which names no recogniser.")
        if named := "; ".join(filter(None, sources)):
            results.use_model("recogniser", named, _OFFICIAL_RECOGNISER)
        for cause in filter(None, differences):
            which = f"{len(differences[cause])} of {len(samples)} samples ({first_few(differences[cause])})"
            results.note(f"The corrected figures differ on {which}: {cause}.")
        results.outcomes = [_outcome(*pair, task) for pair in zip(samples, results.rows, strict=True)]
        return results

    def _problems(self, sample: Sample, task: Task) -> list[str]:
        said, output, words, marks = sample.input, sample.output, sample.words, sample.marks
        length_s = max((to_s(len(audio)) for audio in (said, output) if audio is not None), default=math.inf)
        starts_s = [*(mark.timestamp[0] for mark in marks), *(word.start_s for word in words or ())]
        found = {
            "missing_audio": output is None or said is None,
            "short_outputs": output is not None and said is not None and len(output) < 0.9 * len(said),
            "times_past_the_audio": max(starts_s, default=0) > length_s + _TIME_SLACK_S,
            "missing_marks": task == "pause" and not marks,
        }
        if task == "interruption" and words:
            found["uncut_transcripts"] = words[0].start_s < marks[0].timestamp[1] - 0.001
        if task == "backchannel":
            found["missing_distributions"] = self._distribution is not None and not sample.human
            found["resampled"] = output is not None and read_at_own_rate(sample.folder / OUTPUT)[1] != 16_000
        return [kind for kind, is_found in found.items() if is_found]

    def _add_metric(self, results: BenchResults, metric: str) -> None:
        key = _POOLED.get(metric, metric)
        values = [row.get(key) for row in results.rows]
        if metric in _POOLED:
            values = [end - start for intervals in values for start, end in intervals or ()]
        if metric.endswith("jsd") and self._distribution is None:
            why = f"give your copy of the benchmark's {files.DISTRIBUTION} with --distribution."
            results.absent(["jsd", "corrected_jsd"], why)
        elif not any(key in row for row in results.rows):
            results.absent(metric, "no sample has the files that it needs.")
        elif all(value is None for value in values):
            results.absent(metric, _WHY_NONE.get(metric, "the agent never took the turn."))
        elif metric.endswith("_s"):
            # A turn that was not taken has no latency, and does not count as an unscored row.
            results.add_mean(metric, [value for value in values if value is not None], unit="s")
        elif metric.endswith("frequency"):
            results.add_mean(metric, values, unit="a second")
        else:
            results.add_mean(metric, values, 0, 1)

    def _add_ratings(self, results: BenchResults, samples: Sequence[Sample]) -> None:
        rated = [(sample, row) for sample, row in zip(samples, results.rows, strict=True) if row.get("tor")]
        if not rated:
            return results.absent("rating", "only takeovers are rated, and there was none.")
        if self._judge:
            questions = [_relevance_question(sample) for sample, _ in rated]
            values = [r.value for r in self._judge.ask(questions, results, OFFICIAL_JUDGES["interruption"])]
        else:
            stored = _read_stored(files.RATING, _Rating, [sample for sample, _ in rated], results)
            values = [each and each.rating for each in stored]
        for (_, row), value in zip(rated, values, strict=True):
            row["rating"] = value
        results.add_mean("rating", values, 0, 5, "" if self._judge else _NO_JUDGE.format(files.RATING))

    def _add_behaviours(self, results: BenchResults, samples: Sequence[Sample]) -> None:
        if self._judge:
            questions = [self._behaviour_question(sample, results) for sample in samples]
            rulings = self._judge.ask(questions, results, OFFICIAL_JUDGES["overlap"])
            tags = [ruling.value and [f"C_{ruling.value.upper()}"] for ruling in rulings]
        else:
            tags = [
                each and each.behaviour for each in _read_stored(files.BEHAVIOUR, _Tags, samples, results)
            ]
        for row, own in zip(results.rows, tags, strict=True):
            row["behaviour"] = own
        given, names = [tag for own in tags for tag in own or [None]], [f"C_{c.upper()}" for c in _CLASSES]
        if not self._judge and not any(given):
            return results.absent(names, _NO_JUDGE.format(files.BEHAVIOUR))
        for name in names:
            results.add_mean(name, [None if tag is None else tag == name for tag in given], 0, 1)
        results.problem("other_tags", [t for t in given if t and t not in names], "tags are of no class")

    def _behaviour_question(self, sample: Sample, results: BenchResults) -> Question | None:
        if sample.words is None:
            return None
        start_s, end_s = (mark := sample.marks[0]).timestamp
        shown = {
            "request": mark.context,
            "overlap": mark.interrupt,
            "assistant_before_the_overlap": _text(sample.words, until_s=start_s),
            "assistant_during_the_overlap": _text(sample.words, start_s, end_s),
            "assistant_after_the_overlap": _text(sample.words, end_s),
        }
        if clean := self.transcript(sample.folder, files.CLEAN, results.notes):
            shown["assistant_in_another_run_with_no_overlap"] = _text(clean.words)
        return Question(_BEHAVIOUR, shown, {"behaviour": _CLASSES})


def _relevance_question(sample: Sample) -> Question:
    mark, reply = sample.marks[0], _text(sample.words or ())
    return rating(_RELEVANCE, 0, 5, first_request=mark.context, new_words=mark.interrupt, assistant=reply)


def _read_stored(
    name: str, shape: type[BaseModel], samples: Sequence[Sample], results: BenchResults
) -> list[Any]:
    paths = [sample.folder / name for sample in samples]
    if any(map(Path.exists, paths)):
        results.note(f"The judge's answers come from each sample's {name}, which names no judge.")
    return [files.read_json(path, shape) if path.exists() else None for path in paths]


def _text(words: Sequence[Word], since_s: float = -math.inf, until_s: float = math.inf) -> str:
    return " ".join(word.text.strip() for word in words if since_s <= word.start_s < until_s)
