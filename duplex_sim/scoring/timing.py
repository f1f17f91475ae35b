"""Response latency, first-chunk latency and real-time factor, for each turn that the agent answered."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from duplex_sim.checks.evidence import Verdict
from duplex_sim.floor.events import Event, Track
from duplex_sim.floor.spans import Span, close_gaps, first_from, holding, touching
from duplex_sim.recording.format import AudioArrived, SentKind, Stage, StageReported, Ticks
from duplex_sim.recording.recording import Recording
from duplex_sim.scenario.conditions import Network
from duplex_sim.scoring.results import Timing
from duplex_sim.timebase import RATE, TICK, from_ms, to_ms, to_s

_EARLIEST = from_ms(2000)  # an agent that starts further ahead of the user's end is interrupting
_NO_REACTION = from_ms(300)  # what starts this soon after the user does was already on its way
_ONSET_ERROR = from_ms(5)  # the tracker's frame may begin this much before the chunk that holds the speech
_NEGLIGIBLE_LAG_MS = 50  # a busy machine adds this much by itself, which must not change a verdict


@dataclass(frozen=True)
class Reply:
    user_end: int
    speech: Span

    @property
    def wait(self) -> Span:
        """Its length is negative when the agent began early."""
        return Span(self.user_end, self.speech.start)


def find_replies(events: Sequence[Event]) -> list[Reply]:
    """The agent's turns after the user's, and those that it began early and that ended the user's."""
    timed_yields = (e for e in events if e.kind == "yield" and e.latency is not None)
    user_stops = {e.span.start: e.span.end for e in timed_yields if e.speaker == "user"}
    replies = []
    for event in (event for event in events if event.speaker == "agent"):
        start = event.span.start
        if event.kind == "take_turn" and event.latency is not None:
            replies.append(Reply(start - event.latency, event.span))
        elif event.kind == "interrupt" and start in user_stops and user_stops[start] - start <= _EARLIEST:
            replies.append(Reply(user_stops[start], event.span))
    return replies


def time_replies(
    replies: Sequence[Reply], recording: Recording, user: Sequence[Span], agent: Sequence[Span] = ()
) -> Timing:
    """Audio alone gives no arrival times, so there FCL and RTF are unknown."""
    timing = Timing(response_latency_ms=[to_ms(reply.wait.length) for reply in replies])
    timing.reply_start_s = [to_s(reply.speech.start) for reply in replies]
    if recording.manifest.source == "file":
        return timing
    said = [span for step in recording.steps for span in step.speech] or user
    for reply in replies:
        first_words = holding(agent, reply.speech.start) or reply.speech
        chunks = _chunks_of(replace(reply, speech=first_words), recording, said)
        timing.fcl_ms.append(to_ms(chunks[0].at - reply.user_end) if chunks else None)
        timing.rtf.append(_rtf(reply, chunks, recording) if chunks else None)
    timing.stages = _stage_times(replies, recording, said)
    return timing


def _stage_times(
    replies: Sequence[Reply], recording: Recording, said: Sequence[Span]
) -> list[dict[str, int] | None]:
    """Some frameworks report late, so a reply owns all reports until the user's next speech has ended."""
    reports = recording.entries(StageReported)
    tools, found = close_gaps((tool.span for tool in recording.tools if tool.has_returned), 1), []
    for wait in (reply.wait for reply in replies):
        following = first_from(said, max(wait))
        until = following.end if following else recording.manifest.length + 1
        first, last = (bisect_left(reports, at, key=lambda each: each.at) for at in (wait.start, until))
        is_explained = first < last and wait.start < wait.end
        found.append(_account(wait, reports[first:last], touching(tools, wait)) if is_explained else None)
    return found


def _account(wait: Span, reports: Sequence[StageReported], tools: Sequence[Span]) -> dict[str, int]:
    """Splits one wait into stages. The rest is negative where the agent's stages overlap."""
    times: dict[str, int] = {}
    began = wait.start
    for report in reports:
        is_before_reply = report.at <= wait.end + _ONSET_ERROR
        if (ms := report.ms) is None:
            if not is_before_reply:  # a stage that ended after the reply had begun did not delay it
                continue
            in_tools = 0 if report.stage == "tools" else sum(t.overlap(Span(began, report.at)) for t in tools)
            ms = to_ms(report.at - began - in_tools)
        began = report.at
        # The model runs again after a tool. A second report of any other stage is about later speech.
        if report.stage not in times or (is_before_reply and report.stage in ("model", "tools")):
            times[report.stage] = times.get(report.stage, 0) + ms
    if tools:
        times.setdefault("tools", to_ms(sum(each.overlap(wait) for each in tools)))
    ordered = {stage: times[stage] for stage in get_args(Stage) if stage in times}
    return ordered | {"rest": to_ms(wait.length) - sum(times.values())}


def slow_reply_reason(timing: Timing, reply_start_s: float) -> str | None:
    """Names the stages of that reply, the longest first."""
    if not (times := dict(zip(timing.reply_start_s, timing.stages, strict=False)).get(reply_start_s)):
        return None
    longest_first = sorted(times.items(), key=lambda pair: -pair[1])
    parts = (f"{stage} {ms} ms" for stage, ms in longest_first if ms > 0)
    return f"The agent reported these stages: {', '.join(parts)}."


def dialled_at(recording: Recording) -> int:
    """Before position 0, since the clock starts only when the agent is ready."""
    return -from_ms(recording.manifest.clock.connect_ms or 0)


def time_greeting(recording: Recording, user: Track, agent: Track) -> int | None:
    """In ms from dialling, when the agent speaks first. Lock-step leaves the agent's start out."""
    clock = recording.manifest.clock
    if not agent.speech or (clock.connect_ms is None and clock.mode != "lockstep"):
        return None
    onset = agent.speech[0].start
    is_reply = user.speech and onset > user.speech[0].start + _NO_REACTION
    return None if is_reply else to_ms(onset - dialled_at(recording))


def with_compute(
    verdict: Verdict, since: int, within_ms: int | None, sent: Collection[SentKind], recording: Recording
) -> Verdict:
    """Fails a check that met its deadline only because lock-step stood still while the agent computed.

    `sent` holds the kinds of event that can meet the check, and its latency counts from `since`.
    """
    if verdict.outcome != "pass" or verdict.latency is None or within_ms is None:
        return verdict
    met_at = since + verdict.latency + _ONSET_ERROR
    logged = (each for ticks in recording.entries(Ticks) for each in ticks.compute_lag)
    # Of several events at one position, `max` takes the first, which is the one that is heard first.
    causes = ((at, lag_ms) for at, kind, lag_ms in logged if kind in sent and at <= met_at)
    _, lag_ms = max(causes, key=lambda cause: cause[0], default=(0, 0))
    latency_ms = to_ms(verdict.latency)
    if lag_ms <= _NEGLIGIBLE_LAG_MS or not latency_ms <= within_ms < latency_ms + lag_ms:
        return verdict
    reason = (
        f"It took {latency_ms + lag_ms} ms, of which {lag_ms} ms were the agent's compute; the deadline is "
        f"{within_ms} ms."
    )
    return replace(verdict, outcome="fail", reason=reason, latency=verdict.latency + from_ms(lag_ms))


def _chunks_of(reply: Reply, recording: Recording, said: Sequence[Span]) -> list[AudioArrived]:
    """The reply's first utterance, silent chunks too; of an endless stream, those that hold its speech."""
    speech = Span(reply.speech.start + _ONSET_ERROR, reply.speech.end)
    asked_at = max((span.start for span in said if span.start < reply.user_end), default=0)
    for utterance in recording.utterances:
        if sounding := [chunk for chunk in utterance.chunks if chunk.span.overlap(speech)]:
            endless = recording.manifest.agent.continuous or utterance.chunks[0].at < asked_at
            return [chunk for chunk in (sounding if endless else utterance.chunks) if not chunk.resumed]
    return []


def _rtf(reply: Reply, chunks: Sequence[AudioArrived], recording: Recording) -> float | None:
    first, last = chunks[0].at, chunks[-1].at
    if recording.manifest.clock.mode == "lockstep":
        # What is sent at the end of tick n was computed in it; a turn-based agent may also think ahead.
        # Compute time is logged for each user frame, and audio arrives one round trip after the frame that
        # caused it.
        conditions = recording.manifest.case.conditions or ()
        trip = sum(2 * from_ms(each.delay_ms) for each in conditions if isinstance(each, Network))
        first, last = first - trip, max(0, last - trip)
        began = first if recording.manifest.agent.continuous else min(first, reply.user_end)
        compute_us = recording.entries(Ticks)[0].compute_us[max(0, began // TICK - 1) : last // TICK]
        spent_s = sum(compute_us) / 1e6
    else:
        spent_s = (last - first) / RATE
    made = sum(chunk.length for chunk in chunks)
    return float(f"{spent_s * RATE / made:.3g}") if spent_s else None
