"""One conversation: the tick loop that writes both channels on one clock."""

import asyncio
import contextlib
from pathlib import Path

from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.audio.files import MAX_HOURS
from duplex_sim.clock.drivers import Clock, ClockStopped, StallWatch, watching_for_stalls
from duplex_sim.engine.agent_driver import AgentDriver
from duplex_sim.engine.callers.interface import Caller, Tick
from duplex_sim.engine.recorder import Recorder
from duplex_sim.engine.settings import Settings
from duplex_sim.errors import AgentError, Unreachable
from duplex_sim.recording.format import VERSION, AgentInfo, ClockHealth, Manifest
from duplex_sim.recording.run import now
from duplex_sim.spec import redact
from duplex_sim.speech import model_digests
from duplex_sim.timebase import TICK, from_s, to_ms

_LONGEST = from_s(MAX_HOURS * 3600)


async def converse(
    caller: Caller,
    agent: ResolvedAgent,
    clock: Clock,
    folder: Path,
    settings: Settings,
) -> tuple[Recorder, AgentError | None]:
    """Records into `folder`. Returns the recorder, still to `finish`, and the agent's failure, if any."""
    manifest = _manifest(caller, agent, clock, settings)
    recorder = Recorder(folder, manifest)
    timeout_s = settings.agent_timeout_s or agent.agent.timeout_s
    driver = AgentDriver(agent.agent, caller.case, clock, recorder.log, timeout_s)
    if settings.counts_compute and clock.mode == "lockstep":
        driver.line.compute_lag_ms = driver.compute_lag_ms
    if caller.line:
        driver.uplink, driver.line.downlink = caller.line.up.arrival, caller.line.down.arrival
    try:
        caller.start(driver)
        await driver.start()
        with contextlib.suppress(ClockStopped):  # what was recorded until then is good
            with watching_for_stalls() if clock.mode == "wall" else contextlib.nullcontext() as watch:
                await _tick(caller, driver, clock, recorder, watch, settings.max_lateness_ms * 1e6)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(caller.patience_s):
                    await driver.drain()
    finally:  # after Ctrl-C too, or the files would be left open
        driver.line.close()
        caller.stop(recorder.length)
        recorder.close()
        await driver.close()

    if failure := driver.line.failure:
        manifest.fail("error", redact(str(failure)), "ours" if isinstance(failure, Unreachable) else "agent")
    caller.describe(manifest)
    manifest.agent.details = driver.details
    if clock.mode != "lockstep" and recorder.length:
        manifest.clock.backlog_max_ms = to_ms(driver.longest_backlog)
        manifest.clock.connect_ms = driver.connect_ms
    return recorder, failure


async def _tick(
    caller: Caller,
    driver: AgentDriver,
    clock: Clock,
    recorder: Recorder,
    watch: StallWatch | None,
    most_late_ns: float,
) -> None:
    line = caller.line
    if not driver.line.failure:
        clock.start()
    while not driver.line.is_over and await caller.goes_on():
        due, late_ns = recorder.length + TICK, 0  # as from a microphone, a frame leaves when it is complete
        for at, frame in line.arrivals(before=due) if line else ():  # between two ticks
            late_ns = max(late_ns, await clock.reach(at))
            recorder.agent_input.append(frame)
            await driver.feed(frame)
        late_ns = max(late_ns, await clock.reach(due))
        if clock.mode != "lockstep":
            recorder.log.ticks.lateness_us.append(late_ns // 1000)
            if max(late_ns, watch.take_ns() if watch else 0) > most_late_ns:
                recorder.log.glitch("late", due)
        heard = driver.line.play()
        said = caller.exchange(heard)
        frames = line.send(said, heard, due) if line else [said]
        recorder.agent_input += frames if line else ()
        for frame in frames:
            await driver.feed(frame)
        recorder.add(said, heard)
        news, recorder.log.news = recorder.log.news, []
        if caller.on_tick:
            caller.on_tick(Tick(said, heard, news))
        if due >= _LONGEST:
            driver.line.fail(f"The conversation reached the limit of {MAX_HOURS} hours.")


def _manifest(caller: Caller, resolved: ResolvedAgent, clock: Clock, settings: Settings) -> Manifest:
    agent = resolved.agent
    manifest = Manifest(
        version=VERSION,
        source=caller.source,
        recorded_at=now(),
        case=caller.case,
        agent=AgentInfo(
            name=resolved.name,
            spec=resolved.spec,
            continuous=agent.continuous,
            decision_interval_ms=agent.decision_interval_ms,
            note=agent.note,
            swept=resolved.swept,
        ),
        status="ok",
        length=0,
        clock=ClockHealth(mode=clock.mode),
        detector=settings.detector,
        models=model_digests(settings.detector),
    )
    caller.describe(manifest)
    return manifest
