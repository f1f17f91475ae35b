"""Keeps Python, and the other conversations in this process, from making real-time ticks late."""

import asyncio
import contextlib
import ctypes
import gc
import itertools
import os
import sys

from threadpoolctl import ThreadpoolController

from duplex_sim.engine.callers.scripted import BATCH
from duplex_sim.speech import load_models
from duplex_sim.timebase import RATE

_CYCLE_S = BATCH["wall"] / RATE
_GOLDEN = 0.618034  # the golden ratio: its multiples spread any number of start times evenly over a tick
_SWITCH_S = 0.0003  # how long a thread that saves a recording may keep a tick waiting; Python's own is 5 ms


class RealTimeTuning:
    def __init__(self) -> None:
        self._starts = itertools.count()
        self._usual_switch_s = sys.getswitchinterval()
        self._limits = contextlib.ExitStack()

    def begin(self) -> None:
        """Once an agent is loaded, and before its first conversation."""
        load_models()
        gc.freeze()  # or each full collection walks all that is loaded, and a tick is 100 ms late
        sys.setswitchinterval(_SWITCH_S)
        if sys.platform == "win32":  # Its timers fire only every 15.6 ms unless a program asks for better.
            ctypes.windll.winmm.timeBeginPeriod(1)
            self._limits.callback(ctypes.windll.winmm.timeEndPeriod, 1)
        # On a busy machine, a matrix product waits up to 50 ms for OpenBLAS's other threads to get a core.
        if "OPENBLAS_NUM_THREADS" not in os.environ:
            self._limits.enter_context(ThreadpoolController().select(internal_api="openblas").limit(limits=1))

    def end(self) -> None:
        self._limits.close()
        gc.unfreeze()
        sys.setswitchinterval(self._usual_switch_s)

    async def wait_for_a_gap(self) -> None:
        """Conversations that began together would all tick, and all run the VAD, at the same moments."""
        moment = next(self._starts) * _GOLDEN * _CYCLE_S
        await asyncio.sleep((moment - asyncio.get_running_loop().time()) % _CYCLE_S)
