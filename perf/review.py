"""A folder of three-minute calls, scored into a review on two cores; then its page with 5,000 calls.

python perf/review.py [CALLS]      (1000 by default; needs chromium on PATH, and 4 GB of temporary space)

The calls are links to four files, in equal shares: WAV and MP3, which a browser plays as they are, and
telephone WAV and M4A, which are transcoded. A first run never recognises a file as one that it has scored.
"""

import itertools
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

import av
import soundfile
import soxr
from calls import CALL_RATE, write_call
from report_open import opening_times_s
from timing import CORES, program, timed

from duplex_sim.recording import store
from duplex_sim.recording.run import Planned, Run

PAGE_CALLS = 5000


def originals(folder):
    write_call(wav := folder / "wide.wav", 3)
    audio = soundfile.read(wav, dtype="float32")[0]
    soundfile.write(folder / "phone.wav", soxr.resample(audio, CALL_RATE, 8000), 8000, "ULAW")
    for name, codec in (("a.mp3", "libmp3lame"), ("a.m4a", "aac")):
        with av.open(folder / name, "w") as container:
            stream = container.add_stream(codec, rate=CALL_RATE, layout="stereo")
            stream.bit_rate = 64_000
            frame = av.AudioFrame.from_ndarray(audio.T.copy(), format="fltp", layout="stereo")
            frame.sample_rate, frame.pts = CALL_RATE, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    return [folder / name for name in ("wide.wav", "phone.wav", "a.mp3", "a.m4a")]


def export(folder, files, count):
    folder.mkdir()
    lines = ["file,version,day"]
    for number, file in zip(range(count), itertools.cycle(files)):
        os.link(file, folder / f"{number}{file.suffix}")
        lines.append(f"{number}{file.suffix},{number // 4 % 2},{number % 7}")
    (folder / "calls.csv").write_text("\n".join(lines))


def score(calls, out, count):
    run = timed(program("duplex-sim"), "score", calls, "--out", out, "--workers", "2", cores=CORES[:2])
    assert json.loads((out / "results.json").read_bytes())["review"]["figures"]["calls"] == count
    return run


def grow(review, count):
    """Copies its results, without their audio, until it has that many."""
    run = Run.read(review)
    stored = [store.read_findings(review / place) for place in itertools.islice(run.plan.recordings, 56)]
    for number, call in zip(range(len(run.plan.recordings), count), itertools.cycle(stored)):
        call.found["id"] = name = f"copy-{number}"
        store.write_findings(review / "scored" / name, call)
        run.plan.recordings[f"scored/{name}"] = Planned(case=name)
    run.save_plan()


def main(folder, count):
    files = originals(folder)
    print("| calls | run | seconds | peak MB of the largest process |\n|---|---|---|---|")
    for size in (count // 10, count):
        export(calls := folder / f"calls-{size}", files, size)
        for name in ("first", "second"):
            run = score(calls, review := folder / f"review-{size}", size)
            print(f"| {size} | {name} | {run.seconds:.1f} | {run.peak_mb:.0f} |", flush=True)

    grow(review, PAGE_CALLS)
    run, page = timed(program("duplex-sim"), "report", review), review / "report.html"
    times = opening_times_s(page, PAGE_CALLS)
    print(f"\nThe page of {PAGE_CALLS} calls, {page.stat().st_size / 1e6:.0f} MB:")
    print(f"written in {run.seconds:.0f} s with {run.peak_mb:.0f} MB")
    print(f"opened in a median of {statistics.median(times):.2f} s, and {max(times):.2f} s at worst")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 1000)
