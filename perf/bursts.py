"""Long replies that arrive in one burst, as from a hosted model. On an idle machine none may be withheld.

python perf/bursts.py
"""

import asyncio
import base64
import json
import tempfile
from pathlib import Path

import numpy as np
import soxr
from timing import program, timed
from wall import TURN
from websockets.asyncio.server import serve

from duplex_sim.agents.remote.encoding import g711_bytes, g711_samples
from duplex_sim.models.synthesis import load_voice
from duplex_sim.speech import without_pauses
from duplex_sim.timebase import RATE

REPLY_S, PHONE_RATE, FRAME, QUIET_FRAMES = 11, 8000, 160, 30
SENTENCE = "It left the depot this morning, and it should be with you by four."


async def main(folder):
    sound = soxr.resample(without_pauses(load_voice("en_US-john-medium").say(SENTENCE)), RATE, PHONE_RATE)
    reply = g711_bytes(np.resize(sound, REPLY_S * PHONE_RATE), "mulaw")
    payloads = [base64.b64encode(reply[at : at + FRAME]).decode() for at in range(0, len(reply), FRAME)]

    async def bot(socket):
        """Speaks Twilio's Media Streams, and answers after 600 ms of silence."""
        quiet = np.inf
        async for message in socket:
            if (event := json.loads(message))["event"] == "media":
                heard = g711_samples(base64.b64decode(event["media"]["payload"]), "mulaw")
                quiet = 0 if np.abs(heard).max() > 0.01 else quiet + 1
                for payload in payloads if quiet == QUIET_FRAMES else ():
                    await socket.send(json.dumps(event | {"media": {"payload": payload}}))

    (scenario := folder / "bursts.yaml").write_text(json.dumps({"cases": [{"id": "a", "user": TURN * 3}]}))
    async with serve(bot, "127.0.0.1", 0, compression=None) as server:
        agent = f"twilio:url=ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        command = [
            program("duplex-sim"),
            "run",
            scenario,
            "--agent",
            agent,
            "--out",
            folder / "run",
            "--json",
        ]
        (case,) = json.loads((await asyncio.to_thread(timed, *command, exit_codes=(0, 3))).output)["cases"]
    print(f"Status: {case['status']}. Latest tick: {case['clock']['lateness_max_ms']} ms late.")
    print(f"Latencies: {case['timing']['response_latency_ms']} ms. Withheld: {case['withheld']}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
