"""Writes a conversation to disk as it goes, on a thread of its own, so that memory stays flat."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from duplex_sim.audio.samples import Samples, silence, to_pcm16
from duplex_sim.errors import InputError
from duplex_sim.recording import journal, waveform
from duplex_sim.recording.format import Entry, Manifest
from duplex_sim.recording.journal import EventLog
from duplex_sim.recording.recording import Recording
from duplex_sim.storage import write_atomically
from duplex_sim.timebase import TICK

_FLUSH_EVERY = {
    "lockstep": 500 * TICK,
    "wall": 50 * TICK,
    "device": 50 * TICK,
}  # a killed process loses about this much audio


class Recorder:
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
