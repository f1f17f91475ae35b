"""Long replies that arrive in one burst, as from a hosted model. On an idle machine none may be withheld.

python perf/bursts.py
"""

import asyncio
import json
import tempfile
from pathlib import Path

import numpy as np
import soxr
from timing import CORES, program, timed
from wall import TURN
from websockets.asyncio.server import serve

from duplex_sim.calibration.servers import carrier, realtime
from duplex_sim.models.synthesis import load_voice
from duplex_sim.speech import without_pauses
from duplex_sim.timebase import RATE

REPLY_S, QUIET_FRAMES = 11, 30
SENTENCE = "It left the depot this morning, and it should be with you by four."
ADAPTERS = {"twilio": (carrier, ",prompt_parameter=prompt"), "openai-realtime": (realtime, "")}
SOUND = np.resize(without_pauses(load_voice("en_US-john-medium").say(SENTENCE)), REPLY_S * RATE)


async def bot(socket):
    """Answers after 600 ms of silence, with the whole reply at once in messages of 20 ms.

    A phone line drops the question's last hiss, so there the silence begins about 170 ms sooner.
    """
    dialect = await ADAPTERS[socket.request.path.strip("/").partition("?")[0]][0](socket)
    frames = np.array_split(soxr.resample(SOUND, RATE, dialect.audio.rate), REPLY_S * 50)
    reply = [json.dumps(dialect.speech(dialect.audio.encode(frame))) for frame in frames]
    reply += map(json.dumps, dialect.ending)
    quiet = np.inf
    async for message in socket:
        if data := dialect.heard(json.loads(message)):
            quiet = 0 if np.abs(dialect.audio.decode(data)).max() > 0.01 else quiet + 1
            for part in reply if quiet == QUIET_FRAMES else ():
                await socket.send(part)


async def main(folder):
    (scenario := folder / "bursts.yaml").write_text(json.dumps({"cases": [{"id": "a", "user": TURN * 3}]}))
    command = [program("duplex-sim"), "run", scenario, "--out", folder / "run", "--json"]
    async with serve(bot, "127.0.0.1", 0, compression=None) as server:
        port = server.sockets[0].getsockname()[1]
        for name, (_, options) in ADAPTERS.items():
            command += ["--agent", f"{name}:url=ws://127.0.0.1:{port}/{name}{options}"]
        output = (await asyncio.to_thread(timed, *command, cores=CORES, exit_codes=(0, 3))).output
    print("| adapter | status | latest tick, ms | latencies, ms | withheld |\n" + "|---" * 5 + "|")
    for case in json.loads(output)["cases"]:
        figures = case["clock"]["lateness_max_ms"], case["timing"]["response_latency_ms"], case["withheld"]
        print(f"| {case['agent'].partition(':')[0]} | {case['status']} | {' | '.join(map(str, figures))} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
