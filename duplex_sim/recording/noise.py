"""A user's noise file, and the copy that a run keeps so that it can be played to another agent later."""

import functools
from pathlib import Path

import numpy as np

from duplex_sim.audio.files import encode_flac, read_mono
from duplex_sim.audio.samples import FULL_SCALE, Pcm16, to_pcm16
from duplex_sim.errors import InputError
from duplex_sim.recording.run import noise_copy
from duplex_sim.recording.store import not_linked
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.conditions import Noise
from duplex_sim.storage import write_atomically
from duplex_sim.timebase import from_s

_LONGEST = from_s(300)  # limited, since the noise is sent to a worker with every case


def noise_of(case: Case, run: Path | None = None) -> Pcm16 | None:
    """A case that was read from a run names no file, so `run` is where its copy is."""
    if (noise := _with_file(case)) is None:
        return None
    path = noise.path or not_linked((run or Path()) / noise_copy(noise.sha256))
    if not path.is_file():
        raise InputError(f"{path}: this noise file is missing. Restore it, or run the scenario again.")
    return _read(path, noise.sha256)


def keep_noise(run: Path, case: Case, samples: Pcm16 | None) -> None:
    noise = _with_file(case)
    if noise and samples is not None and not (copy := run / noise_copy(noise.sha256)).exists():
        write_atomically(copy, encode_flac(samples))


def _with_file(case: Case) -> Noise | None:
    return next((c for c in case.conditions or () if isinstance(c, Noise) and c.sha256), None)


@functools.lru_cache(4)
def _read(path: Path, sha256: str | None) -> Pcm16:
    """At full scale, so that a faint recording loses nothing to 16 bits, and its copy reads the same."""
    samples = read_mono(path)[:_LONGEST]
    if not (peak := float(np.abs(samples).max(initial=0))):
        raise InputError(f"{path}: this file is silent, so it cannot be noise at any SNR. Choose another.")
    return to_pcm16(samples * np.float32((FULL_SCALE - 1) / FULL_SCALE / peak))
