"""The tick loop of a live session. It only moves audio; whoever watches does the analysis elsewhere."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from duplex_sim.agents.interface import Agent
from duplex_sim.audio.samples import Samples
from duplex_sim.engine.conversation import Settings, Take, clock_health
from duplex_sim.engine.feeder import Feeder
from duplex_sim.engine.tape import Tape
from duplex_sim.live.clock import BUFFER_MS, DeviceError, SoundCardClock
from duplex_sim.recording.format import DeviceHealth, Entry, Glitch, GlitchKind, Marked, Ticks
from duplex_sim.spec import redact
from duplex_sim.timebase import TICK, from_ms

_LATE_US = Settings().max_lateness_ms * 1000
_WIND = 8 * TICK  # compressed at once
_SAME_GLITCH = from_ms(100)
_DRAIN_S = 5  # the person has finished, and should not wait for an agent that is far behind


class Tick(NamedTuple):
    said: Samples
    heard: Samples
    news: list[Entry]  # logged since the tick before


@dataclass
class Controls:
    """What the person asks for, from any thread."""

    stop: bool = False
    marks: deque[int] = field(default_factory=deque)


async def converse_live(
    agent: Agent,
    prompt: str,
    clock: SoundCardClock,
    longest: int,
    controls: Controls,
    on_tick: Callable[[Tick], None],
) -> Take:
    """Goes on for `longest` samples, or until it is stopped, or the agent or the device fails."""
    feeder = Feeder(agent, prompt, clock, agent.timeout_s)
    log, told = feeder.line.log, 0
    tape = Tape()
    lateness_us: list[int] = []
    glitches = _Glitches(log)
    device_failure = None
    try:
        await _start(feeder, controls)
        if not (feeder.line.failure or controls.stop):
            clock.start()
        while not (feeder.line.failure or controls.stop) and tape.length < longest:
            end = tape.length + TICK
            lateness_us.append(await clock.reach(end) // 1000)
            heard = feeder.line.play()
            block = clock.swap(heard)
            tape.add(block.samples, heard)
            if end % _WIND == 0:
                tape.wind()
            await feeder.feed(block.samples)
            glitches.note("overflow", block.overflow, end)
            glitches.note("underflow", block.underflow, end)
            glitches.note("late", lateness_us[-1] > _LATE_US, end)
            while controls.marks:
                log.append(Marked(at=min(end, controls.marks.popleft())))
            on_tick(Tick(block.samples, heard, log[told:]))
            told = len(log)
        if tape.length:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(feeder.drain(), _DRAIN_S)
    except DeviceError as error:
        device_failure = str(error)
    finally:
        length, sound = tape.length, tape.finish()  # after Ctrl-C too, or its encoder would be left open
        await feeder.close()
        clock.device.close()

    log += [Marked(at=min(length, at)) for at in controls.marks]
    failure = feeder.line.failure
    health = clock_health("device", lateness_us, feeder.longest_backlog)
    health.device = _device_health(clock, glitches.counts, device_failure)
    return Take(
        status="error" if failure else "ok",
        reason=redact(failure) if failure else None,
        sound=sound,
        log=[*sorted(log, key=lambda entry: entry.at), Ticks(at=length, lateness_us=lateness_us)],
        clock=health,
        details=feeder.details,
        began=length > 0,
    )


async def _start(feeder: Feeder, controls: Controls) -> None:
    """A server may take long to answer, and the person may give up on it."""
    starting = asyncio.create_task(feeder.start())
    while not starting.done():
        if controls.stop:
            starting.cancel()
        await asyncio.wait([starting], timeout=0.1)


class _Glitches:
    """Logs a run of spoilt ticks as one glitch."""

    def __init__(self, log: list[Entry]) -> None:
        self.counts: Counter[GlitchKind] = Counter()
        self._log = log
        self._latest: dict[GlitchKind, Glitch] = {}

    def note(self, kind: GlitchKind, happened: bool, end: int) -> None:
        if not happened:
            return
        if kind in self._latest and end - self._latest[kind].end <= _SAME_GLITCH:
            self._latest[kind].end = end
        else:
            self._latest[kind] = Glitch(at=end - TICK, end=end, kind=kind)
            self._log.append(self._latest[kind])
            self.counts[kind] += 1


def _device_health(clock: SoundCardClock, glitches: Counter[GlitchKind], failure: str | None) -> DeviceHealth:
    device = clock.device
    return DeviceHealth(
        input=device.input,
        output=device.output,
        rate=device.rate,
        input_latency_ms=round(device.latency_s[0] * 1000),
        output_latency_ms=round(device.latency_s[1] * 1000),
        buffer_ms=BUFFER_MS,
        overflows=glitches["overflow"],
        underflows=glitches["underflow"],
        drift_ppm=clock.drift_ppm,
        failure=failure,
    )
