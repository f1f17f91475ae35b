"""Many wall-clock conversations over WebSocket in one process, beside bare sockets.

python perf/load.py [AT_ONCE ...]
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import CORES, timed
from wall import errors_ms, lateness_ms, run_command, server
from websockets.asyncio.client import connect

from duplex_sim.timebase import RATE, TICK

PERIOD_S = TICK / RATE
BARE_TICKS = 1000
ENDS = 250  # ticks at each end of a conversation; drift is how much later the last ones are


async def bare_conversation(url, phase_s, sleeps_per_frame):
    """Sends silence, and neither records nor tracks anything."""
    async with connect(url, compression=None, max_queue=None) as socket:
        began, lateness = time.perf_counter() + phase_s, []
        await asyncio.sleep(phase_s)
        for tick in range(1, BARE_TICKS + 1):
            due = began + tick * PERIOD_S
            await asyncio.sleep(PERIOD_S if sleeps_per_frame else due - time.perf_counter())
            lateness.append((time.perf_counter() - due) * 1000)
            await socket.send(bytes(2 * TICK))
            await socket.recv()
        return lateness


async def bare(url, at_once, sleeps_per_frame):
    phases = np.arange(at_once) * PERIOD_S / at_once
    return await asyncio.gather(*(bare_conversation(url, phase, sleeps_per_frame) for phase in phases))


def show(name, at_once, lateness, *rest):
    p50, p99, worst = np.percentile(np.concatenate(lateness), [50, 99, 100])
    drift = np.mean([np.median(each[-ENDS:]) - np.median(each[:ENDS]) for each in lateness])
    cells = [name, at_once, f"{p50:.1f}", f"{p99:.1f}", f"{worst:.0f}", f"{drift:+.1f}", *rest]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def ours(url, at_once):
    """Twice as many cases as lanes, of unlike lengths, so that some start and are saved while others run."""
    with tempfile.TemporaryDirectory() as folder:
        command = run_command(Path(folder), url, [2 + n % 3 for n in range(2 * at_once)], at_once)
        cases = json.loads(timed(*command, exit_codes=(0, 3)).output)["cases"]
        statuses = [case["status"] for case in cases]
        counts = " / ".join(str(statuses.count(status)) for status in ("ok", "invalid", "error"))
        errors = np.abs([error for case in cases for error in errors_ms(case)])
        spread = f"{np.percentile(errors, 95):.0f} / {errors.max()}" if len(errors) else "none scored"
        show("duplex-sim", at_once, [each for each in map(lateness_ms, cases) if each], counts, spread)


def main(counts):
    os.sched_setaffinity(0, CORES[:1])
    print(
        "| client | at once | lateness p50 | p99 | most | drift | ok / invalid / error | error p95 / most |"
    )
    print("|---" * 8 + "|")
    with server() as url:
        show("a sleep for each frame", counts[0], asyncio.run(bare(url, counts[0], True)), "", "")
        for at_once in counts:
            show("bare sockets", at_once, asyncio.run(bare(url, at_once, False)), "", "")
            ours(url, at_once)


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [25, 50, 75, 100])
