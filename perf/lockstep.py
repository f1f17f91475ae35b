"""Lock-step simulation with recording and scoring on one core, beside voicebench.

python perf/lockstep.py

Each plays its own built-in agent a five-turn conversation, for about half an hour of audio in all.
"""

import json
import shutil
import tempfile
from pathlib import Path

from timing import in_turns, program, timed

SCENARIO = Path(__file__).with_name("booking.yaml")


def main(folder):
    out, example, audio_s = folder / "out", folder / "example.yaml", {}
    example.write_text(timed(program("voicebench"), "example", "mock-conversation").output)

    def ours():
        shutil.rmtree(out, ignore_errors=True)
        options = ["--agent", "brief", "--repeat", 75, "--out", out, "--fail-under", 100, "--json"]
        run = timed(program("duplex-sim"), "run", SCENARIO, *options)
        audio_s["duplex-sim"] = sum(case["duration_s"] for case in json.loads(run.output)["cases"])
        return run

    def theirs():
        run = timed(program("voicebench"), "run", example, "--repeat", 100, "--out", out, exit_codes=(0, 1))
        sessions = json.loads((out / "report.json").read_text())["sessions"]
        audio_s["voicebench"] = sum(session["duration_s"] for session in sessions)
        return run

    runs = in_turns({"duplex-sim": ours, "voicebench": theirs})
    speeds = {name: audio_s[name] / run.seconds for name, run in runs.items()}
    print("| | minutes of audio | seconds | times real time | peak MB |\n|---|---|---|---|---|")
    for name, run in runs.items():
        cells = (audio_s[name] / 60, run.seconds, speeds[name], run.peak_mb)
        print("| {} | {:.1f} | {:.1f} | {:.0f} | {:.0f} |".format(name, *cells))
    print(f"\nOurs is {speeds['duplex-sim'] / speeds['voicebench']:.2f} times as fast.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
