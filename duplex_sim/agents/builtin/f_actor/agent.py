"""F-Actor's options, its loading, and its place on the clock."""

import asyncio
import importlib.util
import secrets
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from duplex_sim.agents.builtin.f_actor.checkout import Checkout
from duplex_sim.agents.builtin.f_actor.codec import (
    CODEC,
    CODEC_RATE,
    DECODER_CONTEXT,
    ENCODER_CONTEXT,
    FRAME,
    FRAME_MS,
    Codec,
    NemoCodec,
)
from duplex_sim.agents.builtin.f_actor.dialogue import TEMPERATURE, TOP_K, DialogueDecoder, Said
from duplex_sim.agents.builtin.f_actor.model import Model, UpstreamModel
from duplex_sim.agents.interface import Agent, Audio, Conversation, Line, Text
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.errors import InputError, describe
from duplex_sim.models.hub import load_pretrained
from duplex_sim.spec import redact

_WEIGHTS = "maikezu/f-actor"
_INSTALL = "pip install torch==2.8.0 transformers==4.53.3 'nemo-toolkit[tts]==2.5.2'"

# The clock's resamplers hold back almost 1 ms each way. Without this much silence ahead of both streams,
# every user frame would be complete a whole tick late, and the agent's first frame would run short.
_LEAD_IN = CODEC_RATE // 1000


class FActor(Agent):
    """The F-Actor full-duplex model, stepped in this process every 80 ms.

    checkout: a clone of github.com/MaikeZuefle/f-actor, whose code is run.
    model: a Hugging Face name or a folder.
    voice: one of the checkout's: rebeka, gweneth, brian or tom.
    device: a torch device; by default cuda if there is one, else cpu.
    seed: makes every conversation sample alike; by default each draws its own and records it.
    lookahead_ms: later audio that the encoder sees, in steps of 80; it delays every reaction by as much.
    backchannels: how many its prompt asks for in the whole dialogue.
    interruptions: how many its prompt asks for in the whole dialogue.
    starts: whether its prompt tells it to speak first.
    Needs: an environment of its own with torch, transformers 4.53.3 and NeMo; a GPU for real time.
    """

    input_rate = output_rate = CODEC_RATE
    supports_lockstep = True
    continuous = True
    decision_interval_ms = FRAME_MS
    max_conversations = 1  # a second would slow the first, and be measured as its latency
    timeout_s = 120

    def __init__(
        self,
        checkout: str,
        model: str = _WEIGHTS,
        voice: str = "rebeka",
        device: str | None = None,
        seed: Annotated[int, Field(ge=0)] | None = None,
        lookahead_ms: Annotated[int, Field(ge=0, le=2000, multiple_of=FRAME_MS)] = FRAME_MS,
        backchannels: Annotated[int, Field(ge=0, le=100)] = 2,
        interruptions: Annotated[int, Field(ge=0, le=100)] = 2,
        starts: bool = False,
    ) -> None:
        self.checkout = Checkout(checkout)
        self.voice = self.checkout.voice(voice)
        self.weights, self.speaker, self.device, self.seed = model, voice, device, seed
        self.lookahead_ms = lookahead_ms
        self.backchannels, self.interruptions, self.starts = backchannels, interruptions, starts
        self.note = (
            "The streaming is ours: F-Actor was trained on whole recordings, and here hears the user in "
            f"windows with {lookahead_ms} ms of look-ahead, which its latencies include. The prompt is the "
            f"narrative in its template, which also asks for {backchannels} backchannel(s) and "
            f"{interruptions} interruption(s). Once it ends the dialogue, it stays silent."
        )

    async def load(self) -> None:
        self.model, self.codec, self.revision = await asyncio.to_thread(self._load_parts)
        await asyncio.to_thread(self._warm_up)

    def _load_parts(self) -> tuple[Model, Codec, str]:
        for module in ("torch", "transformers", "nemo"):
            if importlib.util.find_spec(module) is None:
                raise InputError(f"f-actor needs {module}. In an environment of its own, run: {_INSTALL}")
        device = self.device = _usable(self.device)
        try:
            codec = NemoCodec(device)
        except Exception as error:  # NeMo, the hub and its HTTP client share no base class
            cure = (
                f"Run: {_INSTALL}" if isinstance(error, ImportError) else "Check the way to huggingface.co."
            )
            raise InputError(f"Could not load the codec '{CODEC}' ({_cause(error)}). {cure}") from error
        model, revision = load_pretrained(
            self.weights,
            lambda folder: UpstreamModel(self.checkout, folder, device),
            f"Give model= a whole F-Actor checkpoint, such as {_WEIGHTS}, and use transformers 4.53.3.",
        )
        return model, codec, revision

    def _warm_up(self) -> None:
        """A model's first calls are slow, and on the wall clock would delay all the audio after them."""
        dialogue = DialogueDecoder(self.model, self.codec, self.lookahead_ms // FRAME_MS, seed=0)
        dialogue.begin(self.prompt_for(""), self.voice)
        dialogue.step(silence(FRAME))

    def prompt_for(self, narrative: str) -> str:
        return self.checkout.prompt(
            narrative, self.speaker, self.backchannels, self.interruptions, self.starts
        )

    def open(self, line: Line) -> Conversation:
        return _FActorConversation(line, self)


class _FActorConversation(Conversation):
    def __init__(self, line: Line, agent: FActor) -> None:
        super().__init__(line)
        self._agent = agent
        self._seed = secrets.randbits(32) if agent.seed is None else agent.seed
        self._dialogue = DialogueDecoder(agent.model, agent.codec, agent.lookahead_ms // FRAME_MS, self._seed)
        self._user = silence(_LEAD_IN)
        self._prompt: str | None = None

    async def start(self) -> None:
        self._prompt = await asyncio.to_thread(self._agent.prompt_for, self.line.prompt)
        first = await asyncio.to_thread(self._dialogue.begin, self._prompt, self._agent.voice)
        self._send(Said(np.concatenate([silence(_LEAD_IN), first.audio]), first.text))

    async def hear(self, frame: Samples) -> None:
        self._user = np.concatenate([self._user, frame])
        while len(self._user) >= FRAME:
            whole, self._user = self._user[:FRAME], self._user[FRAME:]
            self._send(await asyncio.to_thread(self._dialogue.step, whole))

    def _send(self, said: Said) -> None:
        if said.text:
            self.line.send(Text(said.text))
        self.line.send(Audio(said.audio))

    def details(self) -> dict[str, Any]:
        agent, dialogue = self._agent, self._dialogue
        return {
            "models": {agent.weights: agent.revision},
            "codec": CODEC,
            "checkout": agent.checkout.digest,
            "device": agent.device,
            "voice": agent.speaker,
            "prompt": self._prompt,
            "seed": self._seed,
            "temperature": TEMPERATURE,
            "top_k": TOP_K,
            "lookahead_ms": agent.lookahead_ms,
            "encoder_context_ms": ENCODER_CONTEXT * FRAME_MS,
            "decoder_context_ms": DECODER_CONTEXT * FRAME_MS,
            "flush": "never",
            "frames": dialogue.frames,
            "hung_up_ms": dialogue.hung_up_ms,
            "announced": [{"at_ms": at_ms, "marker": marker} for at_ms, marker in dialogue.announced],
        }


def _usable(device: str | None) -> str:
    import torch

    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros(1, device=device)
    except Exception as error:  # torch raises several kinds, AssertionError among them
        raise InputError(f"f-actor cannot use device={device} ({_cause(error)}). Try device=cpu.") from error
    return device


def _cause(error: Exception) -> str:
    return redact(describe(error)).splitlines()[0]
