"""Scored calls as CSV: a row for each call, for each turn and for each moment. Unknown is an empty cell."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

import numpy as np

from duplex_sim.errors import InputError
from duplex_sim.figures.review import ranked_moments
from duplex_sim.floor.events import Event
from duplex_sim.floor.spans import Span
from duplex_sim.report.text import spreadsheet_cell
from duplex_sim.scenario.schema import MomentKind
from duplex_sim.scoring.findings import with_details
from duplex_sim.scoring.results import CaseResult
from duplex_sim.scoring.timing import find_replies
from duplex_sim.storage import write_atomically
from duplex_sim.timebase import from_ms, from_s, to_ms

FILES = ("calls.csv", "turns.csv", "moments.csv")

_CALL = ["status", "reason", "duration_s", "agent_channel", "looks_swapped", "answered_turns"]
_CALL += ["response_latency_p50_ms", "response_latency_p95_ms", *get_args(MomentKind), "withheld", "notes"]
_TURN = ["speaker", "event", "start_s", "end_s", "latency_ms", "withheld", "words"]
_MOMENT = ["kind", "start_s", "end_s", "lost_s"]


def export_calls(cases: Sequence[CaseResult], path: Path) -> list[Path]:
    """Into a folder, or into NAME.csv with NAME-turns.csv and NAME-moments.csv beside it."""
    if path.is_dir() or not path.suffix:
        files = [path / name for name in FILES]
    elif path.suffix.lower() == ".csv":
        files = [path, *(path.with_name(f"{path.stem}-{name}") for name in FILES[1:])]
    else:
        raise InputError(f"{path}: calls are exported as CSV. Give --export a .csv file, or a folder.")
    tags = list(dict.fromkeys(tag for case in cases for tag in case.tags))
    tables = ((_CALL, _call_rows), (_TURN, _turn_rows), (_MOMENT, _moment_rows))
    for file, (columns, rows_of) in zip(files, tables, strict=True):
        header = ["call", *columns, *(f"tag:{tag}" for tag in tags)]
        rows = (
            [case.id, *row, *map(case.tags.get, tags)]
            for case in map(with_details, cases)
            for row in rows_of(case)
        )
        write_atomically(file, _lines(header, rows))
    return files


def _lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    def line(cells: Sequence[object]) -> str:
        csv.writer(text := io.StringIO()).writerow(map(spreadsheet_cell, cells))
        return text.getvalue()

    yield "\ufeff" + line(header)  # without the mark, Excel misreads UTF-8
    yield from map(line, rows)


def _call_rows(case: CaseResult) -> Iterator[Sequence[object]]:
    if case.status != "ok":
        yield [
            case.status,
            case.reason,
            case.duration_s or None,
            case.agent_channel,
            *[None] * (len(_CALL) - 4),
        ]
        return
    latencies, counts = case.timing.response_latency_ms, Counter(moment.kind for moment in case.moments)
    yield [
        *(
            case.status,
            None,
            case.duration_s,
            case.agent_channel,
            bool(case.looks_swapped),
            case.answered_turns,
        ),
        *(np.percentile(latencies, [50, 95]).round(1).tolist() if latencies else (None, None)),
        *(counts[kind] for kind in get_args(MomentKind)),
        sum(each.count for each in case.withheld),
        " ".join(case.notes),
    ]


def _turn_rows(case: CaseResult) -> Iterator[Sequence[object]]:
    """The agent's latencies are those of the figures, so one that began early is negative."""
    events = [
        Event(
            e.kind,
            e.speaker,
            Span(from_s(e.start_s), from_s(e.end_s)),
            e.latency_ms and from_ms(e.latency_ms),
        )
        for e in case.events
    ]
    replies = {
        reply.speech.start: to_ms(reply.speech.start - reply.user_end) for reply in find_replies(events)
    }
    said = {
        "user": [(words.start_s, words.text or "") for words in case.user_words],
        "agent": [(words.start_s, words.heard) for words in case.words],
    }
    for turn in (event for event in case.events if event.kind in ("take_turn", "interrupt")):
        latency_ms = turn.latency_ms
        if latency_ms is None and turn.speaker == "agent":
            latency_ms = replies.get(from_s(turn.start_s))
        words = " ".join(text for at_s, text in said[turn.speaker] if turn.start_s <= at_s < turn.end_s)
        yield [turn.speaker, turn.kind, turn.start_s, turn.end_s, latency_ms, turn.withheld, words]


def _moment_rows(case: CaseResult) -> Iterator[Sequence[object]]:
    yield from ([m.kind, m.start_s, m.end_s, m.lost_s] for m in ranked_moments(case))
