"""Receives an agent's events: stamps them, logs them, and plays its audio out."""

import heapq
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from duplex_sim.agents.interface import (
    AgentEvent,
    AgentView,
    Audio,
    Clear,
    EndOfUtterance,
    Failure,
    HangUp,
    Pause,
    Played,
    Resume,
    StageTime,
    Text,
    Tool,
    ToolCall,
    ToolFinished,
    Transfer,
)
from duplex_sim.agents.validation import checked_event, storable_json, storable_text
from duplex_sim.audio.playout import CatchUp
from duplex_sim.audio.resample import Resampler
from duplex_sim.audio.samples import Samples, as_recorded
from duplex_sim.clock.drivers import Clock
from duplex_sim.engine.playout import Account, PlayoutLedger
from duplex_sim.errors import AgentError, describe
from duplex_sim.recording.format import (
    AudioDropped,
    HungUp,
    SentKind,
    StageReported,
    TextArrived,
    ToolCalled,
    ToolReturned,
    Viewed,
)
from duplex_sim.recording.journal import EventLog
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.schema import DeclaredTool
from duplex_sim.timebase import RATE, TICK, from_ms, from_s

MAX_CALLS = 1000  # in one conversation

_OWN_TOOL_TIMEOUT = from_s(120)  # how long we wait for a tool that the agent runs itself


@dataclass(frozen=True)
class ToolResult:
    call: ToolCall
    result: Any


@dataclass
class _Pending:
    number: int
    call: ToolCall
    due: int


class ToolPlayer:
    def __init__(self, tools: Sequence[DeclaredTool], log: EventLog) -> None:
        self.declared = [Tool(tool.name, tool.description, tool.parameters) for tool in tools]
        self.last_result_at: int | None = None
        self._tools, self._log = {tool.name: tool for tool in tools}, log
        self._pending: list[_Pending] = []
        self._calls = 0

    @property
    def is_pending(self) -> bool:
        return bool(self._pending)

    def call(self, call: ToolCall, at: int) -> None:
        if self._calls == MAX_CALLS:
            raise AgentError(
                f"The agent exceeded the maximum of {MAX_CALLS:,} tool calls in one conversation."
            )
        arguments = None if call.arguments is None else storable_json(dict(call.arguments))
        self._log.add(ToolCalled(at=at, call=self._calls, name=storable_json(call.name), arguments=arguments))
        tool = self._tools.get(call.name)
        delay = _OWN_TOOL_TIMEOUT if call.own else from_s(tool.takes_s if tool else 0)
        self._pending.append(_Pending(self._calls, call, at + delay))
        self._calls += 1

    def finish(self, finished: ToolFinished, at: int) -> None:
        if own := next((p for p in self._pending if p.call.own and p.call.id == finished.id), None):
            self._return(own, at, storable_json(finished.result))

    def results(self, now: int) -> Iterator[ToolResult]:
        """Returns the result of each scenario tool whose time has come."""
        for pending in [pending for pending in self._pending if pending.due <= now]:
            if pending.call.own:
                self._pending.remove(pending)
                continue
            tool = self._tools.get(pending.call.name)
            result = tool.result if tool else {"error": "There is no such tool."}
            self._return(pending, now, result)
            yield ToolResult(pending.call, json.loads(json.dumps(result)))  # a copy, which it may change

    def _return(self, pending: _Pending, at: int, result: Any) -> None:
        self._pending.remove(pending)
        self._log.add(ToolReturned(at=at, call=pending.number, result=result))
        self.last_result_at = at


MAX_QUEUED_S = 600
MAX_TEXT = 1_000_000  # characters in one conversation

_ABANDONED = from_s(5)  # audio that comes after a longer silence begins a new utterance
_BEHIND = from_ms(1.5)  # a timer alone can be 1 ms late
_SENT_KINDS: dict[type, SentKind] = {
    Audio: "audio",
    Resume: "audio",
    Clear: "stop",
    Pause: "stop",
    ToolCall: "tool",
    HangUp: "hang_up",
    Transfer: "hang_up",
}


@dataclass
class _Utterance:
    account: Account
    resampler: Resampler


class RecordedLine:
    def __init__(
        self,
        case: Case,
        clock: Clock,
        rate: int,
        log: EventLog,
        tell: Callable[[Played], None],
        continuous: bool = False,
    ) -> None:
        self.prompt, self.lockstep = case.prompt, clock.mode == "lockstep"
        self.tool_player = ToolPlayer(case.tools or (), log)
        self.tools: Sequence[Tool] = self.tool_player.declared
        self.is_open = True  # until the agent fails or hangs up, or the conversation ends
        self.failure: AgentError | None = None
        self.downlink: Callable[[int], int] = lambda sent: sent  # when what is sent at a position arrives
        self.compute_lag_ms: Callable[[], int] | None = None  # set where lock-step deadlines count compute
        self._clock, self._rate, self._log, self._tell = clock, rate, log, tell
        self._playout = PlayoutLedger(log)
        self._catch_up = CatchUp() if continuous and not self.lockstep else None
        self._due: list[tuple[int, int, AgentEvent]] = []  # a heap, by position and then order of sending
        self._due_samples = 0  # of the audio in it, at the agent's rate
        self._order, self._numbers = itertools.count(), itertools.count()
        self._named: dict[str | None, _Utterance] = {}
        self._names: dict[Account, str | None] = {}  # the names of those not yet reported as `Played`
        self._text_length = 0
        self._changed_at = 0  # when playout last got anything but audio; no audio may be placed before that
        self._is_leaving = False  # its hang-up has been sent, and may still be crossing the network
        self._hangs_up_at: int | None = None

    @property
    def is_over(self) -> bool:
        """The agent has failed, or has hung up and its last audio has played."""
        return bool(self.failure) or (
            self._hangs_up_at is not None and self._playout.played >= self._hangs_up_at
        )

    @property
    def is_behind(self) -> bool:
        """Whether the latest tick's work has run late, as it does when many conversations share a process."""
        return self._clock.now() - self._playout.played > _BEHIND

    def send(self, event: AgentEvent, after_ms: float = 0) -> None:
        if not self.is_open:
            return
        now = max(self._clock.now(), self._playout.played)
        try:
            sent = now + from_ms(max(0, after_ms))
            at = sent if isinstance(event, Failure) else self.downlink(sent)
            if isinstance(event := checked_event(event), Audio):
                self._check_room(now, len(event.samples))
                self._due_samples += len(event.samples)
            heapq.heappush(self._due, (at, next(self._order), event))
            if self.compute_lag_ms and (kind := _SENT_KINDS.get(type(event))):
                self._log.ticks.compute_lag.append((at, kind, self.compute_lag_ms()))
            self._is_leaving |= isinstance(event, HangUp | Transfer) and not after_ms
        except Exception as error:  # the sender may be a task or thread where nobody would see it
            self.fail(describe(error))
        self._deliver(now)

    def fail(self, error: str | AgentError) -> None:
        """A connection that closes behind a hang-up is no failure."""
        if self.is_open and not self._is_leaving:
            self.failure, self.is_open = error if isinstance(error, AgentError) else AgentError(error), False

    def play(self) -> Samples:
        """What the user hears in the next tick."""
        self._deliver(self._playout.played + TICK)
        frame, over = self._playout.play(TICK)
        self._report(over)
        return frame

    def close(self) -> None:
        self.is_open = False
        self._playout.stop(self._playout.played)

    def _check_room(self, now: int, more: int) -> None:
        queued_s = (max(0, self._playout.end - now) + self._playout.held_length) / RATE
        if queued_s + (self._due_samples + more) / self._rate > MAX_QUEUED_S:
            raise AgentError(f"The agent queued more than the maximum of {MAX_QUEUED_S} s of audio.")

    def _deliver(self, until: int) -> None:
        while self.is_open and self._due and self._due[0][0] <= until:
            at, _, event = heapq.heappop(self._due)
            try:
                self._take(event, at)
            except AgentError as error:
                self.fail(error)

    def _take(self, event: AgentEvent, at: int) -> None:
        if isinstance(event, EndOfUtterance | Clear | Pause | Resume):
            self._changed_at = at
        match event:
            case Audio(samples, name):
                self._due_samples -= len(samples)
                self._audio(at, samples, name)
            case Text(text, name):
                number, start = self._utterance(name).account.number, max(at, self._playout.end)
                self._log.add(TextArrived(at=at, utterance=number, text=self._counted(text), start=start))
            case EndOfUtterance(name):
                self._end(at, name)
            case Clear():
                self._named.pop(None, None)
                self._report(self._playout.clear(at))
            case Pause():
                self._playout.pause(at)
            case Resume():
                self._playout.resume(at)
            case ToolCall():
                self.tool_player.call(event, at)
            case ToolFinished():
                self.tool_player.finish(event, at)
            case AgentView(kind, text):
                self._log.add(Viewed(at=at, kind=kind, text=self._counted(text)))
            case HangUp() | Transfer():
                to = self._counted(event.to) if isinstance(event, Transfer) else None
                for name in list(self._named):  # it will send no more, so what it has sent is whole
                    self._end(at, name)
                self._hangs_up_at, self.is_open = max(at, self._playout.end), False
                self._log.add(HungUp(at=self._hangs_up_at, by="agent", transferred_to=to))
            case StageTime(stage, ms):
                self._counted(stage)  # so that a flood of these reaches a limit too
                self._log.add(StageReported(at=at, stage=stage, ms=None if ms is None else round(ms)))
            case Failure(message):
                self.fail(message)

    def _utterance(self, name: str | None) -> _Utterance:
        if name not in self._named:
            account = self._playout.open(next(self._numbers))
            self._named[name], self._names[account] = _Utterance(account, Resampler(self._rate, RATE)), name
        return self._named[name]

    def _audio(self, at: int, samples: Samples, name: str | None) -> None:
        account = self._utterance(name).account
        if not len(samples):
            return
        if account.cleared:  # it may have been on its way when the agent said to stop
            self._log.add(
                AudioDropped(at=at, utterance=account.number, length=len(samples) * RATE // self._rate)
            )
            return
        if account.ended or (
            account.sent and at - self._playout.end > _ABANDONED and not self._playout.paused
        ):
            self._end(at, name)
            self._named.pop(name, None)
        utterance = self._utterance(name)
        samples = utterance.resampler.process(samples)
        if self._catch_up and len(samples) and not self._playout.paused:
            # Our own loop reads a few milliseconds late at times, and the tick may not have been played yet.
            end = self._playout.end
            if end >= max(self._playout.played, self._changed_at) and self._catch_up.keeps_its_place(
                at - end
            ):
                at = end
            # What is skipped is never logged, so a replay needs no such rule.
            samples = self._catch_up.trim(samples, at, self._playout.end, not utterance.account.sent)
        if len(samples):
            self._playout.add(utterance.account, as_recorded(samples), at)

    def _counted(self, text: str) -> str:
        self._text_length += len(text)
        if self._text_length > MAX_TEXT:
            raise AgentError(f"The agent sent more than the maximum of {MAX_TEXT:,} characters of text.")
        return storable_text(text)

    def _end(self, at: int, name: str | None) -> None:
        if (utterance := self._named.get(name)) is None or utterance.account.ended:
            return
        self._playout.add_tail(utterance.account, as_recorded(utterance.resampler.flush()), at)
        self._playout.end_utterance(utterance.account, at)
        if name is None:
            del self._named[None]

    def _report(self, over: list[Account]) -> None:
        for account in over:
            heard_ms = account.heard * 1000 // RATE  # rounded down: never more than was sent
            self._tell(
                Played(self._names.pop(account), heard_ms, not account.ended or account.heard < account.sent)
            )
