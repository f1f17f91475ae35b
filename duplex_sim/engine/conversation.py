"""One conversation: its settings, the tick loop, and the recorder that writes both channels to disk."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.audio.files import MAX_HOURS
from duplex_sim.audio.samples import Samples, silence, to_pcm16
from duplex_sim.clock.drivers import Clock, ClockStopped, WallClock
from duplex_sim.engine.agent_driver import AgentDriver
from duplex_sim.engine.callers.interface import Caller, Tick
from duplex_sim.engine.settings import Settings
from duplex_sim.errors import AgentError, InputError, Unreachable
from duplex_sim.recording import journal, waveform
from duplex_sim.recording.format import VERSION, AgentInfo, ClockHealth, Entry, Manifest
from duplex_sim.recording.journal import EventLog
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.run import now
from duplex_sim.spec import redact
from duplex_sim.speech import model_digests
from duplex_sim.storage import write_atomically
from duplex_sim.timebase import TICK, from_ns, from_s, to_ms

# A process that is killed loses about this much audio.
_FLUSH_EVERY = {"lockstep": 500 * TICK, "wall": 50 * TICK, "device": 50 * TICK}


class Recorder:
    """Writes a conversation to disk as it goes, on its own thread, so that memory stays flat."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.manifest, self.log = manifest, EventLog()
        self.length = 0
        self.agent_input: list[Samples] = []  # under line conditions, the frames that reach the agent
        self._folder = folder
        self._said: list[Samples] = []
        self._heard: list[Samples] = []
        self._peaks: list[waveform.Peaks] = []
        self._flush_every = _FLUSH_EVERY[manifest.clock.mode or "lockstep"]
        self._thread = ThreadPoolExecutor(1, "recorder")
        self._journal = self._thread.submit(journal.JournalWriter, folder, manifest.model_copy(deep=True))
        self._writing: Future[object] = self._thread.submit(self._journal.result)

    def add(self, said: Samples, heard: Samples) -> None:
        """One tick of the user and of the agent. Raises InputError when the disk has failed."""
        self._said.append(said)
        self._heard.append(heard)
        self.length += TICK
        # In real time a slow disk must not hold up the clock, so the ticks wait in memory for it.
        if self.length % self._flush_every == 0 and (
            self._writing.done() or self.manifest.clock.mode == "lockstep"
        ):
            self._wait_for_disk()
            self._writing = self._flush()

    def close(self) -> None:
        """Returns at once, and the thread writes what is left."""
        if not self.length:  # a FLAC file cannot be empty
            self._said, self._heard = [silence(TICK)], [silence(TICK)]
        self._flush()
        self._writing = self._thread.submit(lambda: self._journal.result().close())
        self._thread.shutdown(wait=False)

    def finish(self) -> Recording:
        """After `close`. It blocks on the disk, so call it off the clock's loop."""
        self._wait_for_disk()
        self.manifest.length = self.length or TICK
        try:
            recording = journal.seal(self._folder, self.manifest)
            drawing = waveform.draw(self.manifest, np.concatenate(self._peaks))
            write_atomically(self._folder / waveform.FILE, drawing)
        except OSError as error:
            raise self._not_written(error) from None
        return recording

    def _flush(self) -> Future[object]:
        batch = (self.log.take(), self._said, self._heard, self.agent_input)
        self._said, self._heard, self.agent_input = [], [], []
        return self._thread.submit(self._write, *batch)

    def _write(
        self, entries: dict[int, Entry], said: list[Samples], heard: list[Samples], sent: list[Samples]
    ) -> None:
        said_pcm, heard_pcm, sent_pcm = (
            to_pcm16(np.concatenate([silence(0), *ticks])) for ticks in (said, heard, sent)
        )
        audio = np.stack([said_pcm, heard_pcm], axis=1)
        self._peaks.append(waveform.peaks_of(audio))
        self._journal.result().write(entries, audio, sent_pcm if sent else None)

    def _wait_for_disk(self) -> None:
        try:
            self._writing.result()
        except OSError as error:
            raise self._not_written(error) from None

    def _not_written(self, error: OSError) -> InputError:
        cure = (
            "The session so far is kept. Make room, and use `duplex-sim report` on its run."
            if self.manifest.source == "microphone"
            else "Finished cases are kept. Make room, and run again with the same --out."
        )
        return InputError(f"{self._folder.parent}: could not be written ({error.strerror}). {cure}")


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

    def on_late(late_ns: int, since: int | None = None) -> None:
        """Logs a stall that began at `since` or, without that, one that has just ended."""
        if late_ns > settings.max_lateness_ms * 1e6:
            start = clock.now() - from_ns(late_ns) if since is None else since
            recorder.log.glitch("late", max(0, start), start + from_ns(late_ns))

    try:
        caller.start(driver)
        await driver.start()
        started_s = time.time()
        with contextlib.suppress(ClockStopped):  # what was recorded until then is good
            with (
                clock.watching_for_stalls(on_late)
                if isinstance(clock, WallClock)
                else contextlib.nullcontext()
            ):
                await _tick(caller, driver, clock, recorder, on_late)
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
        manifest.clock.started_unix_s = round(started_s, 3)
    return recorder, failure


async def _tick(
    caller: Caller, driver: AgentDriver, clock: Clock, recorder: Recorder, on_late: Callable[[int, int], None]
) -> None:
    line = caller.line
    if not driver.line.failure:
        clock.start()
    while not driver.line.is_over and await caller.goes_on():
        due = recorder.length + TICK  # as from a microphone, a frame leaves when it is complete
        for at, frame in line.arrivals(before=due) if line else ():  # between two ticks
            await clock.reach(at)
            recorder.agent_input.append(frame)
            await driver.feed(frame)
        late_ns = await clock.reach(due)
        if clock.mode != "lockstep":
            recorder.log.ticks.lateness_us.append(late_ns // 1000)
            on_late(late_ns, due)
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
            driver.line.fail(f"The conversation reached the maximum of {MAX_HOURS} hours.")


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
            reports_tools=agent.reports_tools,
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
