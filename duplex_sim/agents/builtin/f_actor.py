"""F-Actor, stepped in this process over the user's checkout and weights, since upstream has no server."""

import asyncio
import importlib
import importlib.util
import json
import runpy
import secrets
import sys
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from duplex_sim.agents.interface import Agent, Audio, Conversation, Line, Text
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.errors import AgentError, InputError, describe, suggest
from duplex_sim.models.failures import cause_of
from duplex_sim.models.hub import load_pretrained
from duplex_sim.storage import digest, file_digest

_MODEL = "modeling_dsu.py"
_MARKERS = "special_tokens.py"
_PROMPT = "dialogue_creation/get_prompt.py"
_VOICES = "example_speakers/speaker_embeddings.json"
_FILES = (_MODEL, "load_dsu_model.py", _MARKERS, _PROMPT, _VOICES)

_VOICE_SIZE = 192
_USER_NAME = "Alex"  # the template names both speakers


class Checkout:
    def __init__(self, path: str) -> None:
        self._folder = Path(path).expanduser().resolve() / "training"
        for name in _FILES:
            if not (self._folder / name).is_file():
                raise InputError(
                    f"f-actor: there is no {self._folder / name}. "
                    "Give checkout= the top folder of a clone of https://github.com/MaikeZuefle/f-actor."
                )
        self.digest = digest([file_digest(self._folder / name) for name in _FILES])

    def voice(self, speaker: str) -> list[float]:
        file = self._folder / _VOICES
        cure = f"It should map each name to {_VOICE_SIZE} numbers."
        try:
            voices = {
                name.lower(): [float(number) for number in voice]
                for name, voice in json.loads(file.read_bytes()).items()
            }
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"f-actor: could not read {file} ({describe(error)}). {cure}") from error
        if (voice := voices.get(speaker.lower())) is None:
            raise InputError(f"f-actor: {file} has no voice '{speaker}'. {suggest(speaker, voices)}")
        if len(voice) != _VOICE_SIZE:
            raise InputError(f"f-actor: '{speaker}' has {len(voice)} numbers in {file}. {cure}")
        return voice

    def markers(self) -> list[str]:
        """The text stream's tokens that are not words."""
        return list(runpy.run_path(str(self._folder / _MARKERS))["TEXT_STREAM_TOKENS"])

    def prompt_builder(self) -> Any:
        return runpy.run_path(str(self._folder / _PROMPT))["build_prompt"]

    def model_class(self) -> Any:
        # Its modules import each other by bare name. Others, such as `data`, must not stay importable.
        sys.path.insert(0, str(self._folder))
        try:
            return importlib.import_module(Path(_MODEL).stem).DSULlama
        finally:
            sys.path.remove(str(self._folder))


CODEC = "nvidia/nemo-nano-codec-22khz-0.6kbps-12.5fps"
CODEC_RATE = 22_050
FRAME = 1764  # samples
FRAME_MS = 80
CODEBOOKS = 4
CODES = 4032  # in each codebook

# Frames of the past in a window. With NeMo's default kernels the encoder reaches about 14 frames each way,
# and the causal decoder 28 frames back.
ENCODER_CONTEXT = 16
DECODER_CONTEXT = 32

Codes = NDArray[np.int64]


class NemoCodec:
    """NeMo's codec takes whole clips and keeps no state, so a stream goes through it in sliding windows."""

    def __init__(self, device: str) -> None:
        import torch

        log = importlib.import_module("nemo.utils").logging
        log.setLevel(log.ERROR)  # it logs to standard output, where our JSON goes
        kind = importlib.import_module("nemo.collections.tts.models").AudioCodecModel
        self._model = kind.from_pretrained(CODEC, map_location=torch.device(device)).eval()
        self._device = device

    def encode(self, audio: Samples) -> Codes:
        """Turns whole frames of samples into codes of shape (CODEBOOKS, frames)."""
        import torch

        with torch.no_grad():
            codes, _ = self._model.encode(
                audio=torch.tensor(audio[None], device=self._device),
                audio_len=torch.tensor([len(audio)], device=self._device),
            )
        return np.asarray(codes[0].cpu().numpy(), dtype=np.int64)

    def decode(self, codes: Codes) -> Samples:
        import torch

        with torch.no_grad():
            audio, _ = self._model.decode(
                tokens=torch.tensor(codes[None], device=self._device),
                tokens_len=torch.tensor([codes.shape[1]], device=self._device),
            )
        return np.asarray(audio[0].cpu().numpy(), dtype=np.float32)


class WindowedEncoder:
    """Each frame in gives the codes of the frame `lookahead` before it. Before the start lies silence."""

    def __init__(self, codec: NemoCodec, lookahead: int) -> None:
        self._codec = codec
        self._window = silence((ENCODER_CONTEXT + 1 + lookahead) * FRAME)

    def push(self, frame: Samples) -> Codes:
        self._window = np.concatenate([self._window[FRAME:], frame])
        return self._codec.encode(self._window)[:, ENCODER_CONTEXT]


class WindowedDecoder:
    """The decoder is causal, so a frame's samples are final as soon as its codes are known."""

    def __init__(self, codec: NemoCodec) -> None:
        self._codec = codec
        self._window: deque[Codes] = deque(maxlen=DECODER_CONTEXT + 1)

    def push(self, codes: Codes) -> Samples:
        self._window.append(codes)
        return self._codec.decode(np.stack(self._window, axis=1))[-FRAME:]


# The two audio ids after the codec's own. Neither may reach it.
DELAY_ID = CODES
END_ID = CODES + 1

_CONFIG = {
    "num_dsus": CODEBOOKS,
    "audio_vocab_size": CODES,
    "text_stream": True,
    "multi_text_stream": False,
    "use_speaker_embedding": True,
    "calc_loss_on_c1_only": False,
}
_ADDED_LAYERS = ("speaker_embed_proj.weight", "dsu_head", "audio_embeds.0")


@dataclass(frozen=True)
class Logits:
    audio: NDArray[np.float32]  # (CODEBOOKS, CODES + 2), for the agent's own voice
    text: NDArray[np.float32]


class UpstreamModel:
    """Upstream's `forward` embeds the whole history at each step. This embeds only the newest position."""

    def __init__(self, checkout: Checkout, weights: Path, device: str) -> None:
        import transformers

        folder = str(weights)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        config = transformers.AutoConfig.from_pretrained(folder)
        config.update(_CONFIG)
        net, report = checkout.model_class().from_pretrained(folder, config=config, output_loading_info=True)
        # Both upstream and transformers fill a layer that they cannot find with random numbers, and go on.
        absent = [name for name in _ADDED_LAYERS if not net.checkpoint_has_weights(folder, name)]
        if absent := absent + sorted(report["missing_keys"]):
            raise InputError(f"it has no weights for {', '.join(absent[:3])}, which would be left random")
        net.init_or_load_speaker_embed_proj(model_path=folder)
        net.init_or_load_audio_heads(model_path=folder)
        net.init_or_load_audio_embeds(model_path=folder)
        self._net, self._device = net.to(device).eval(), device
        added = self._tokenizer.added_tokens_decoder.values()
        self.markers: Collection[str] = {*checkout.markers(), *(token.content for token in added)}

    def begin(self, prompt: str, voice: Sequence[float]) -> tuple[Logits, Any]:
        """Returns the first step's logits and the conversation's cache."""
        import torch
        import transformers

        net, cache = self._net, transformers.DynamicCache()
        with torch.no_grad():
            speaker = net.speaker_embed_proj(torch.tensor([voice], device=self._device, dtype=net.dtype))
            tokens = torch.tensor(self._tokenizer(prompt).input_ids, device=self._device)
            return self._advance(cache, torch.cat([speaker, net.get_input_embeddings()(tokens)])), cache

    def step(self, cache: Any, own: Codes, user: Codes, token: int) -> Logits:
        import torch

        tables = [*self._net.audio_embeds, self._net.get_input_embeddings()]
        with torch.no_grad():
            rows = [table.weight[int(row)] for table, row in zip(tables, [*own, *user, token], strict=True)]
            return self._advance(cache, torch.stack(rows).sum(dim=0, keepdim=True))

    def spell(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False))

    def _advance(self, cache: Any, embeddings: Any) -> Logits:
        output = self._net.model(inputs_embeds=embeddings[None], past_key_values=cache, use_cache=True)
        hidden = output.last_hidden_state[0, -1]
        audio = self._net.dsu_head(hidden).view(2 * CODEBOOKS, -1)[:CODEBOOKS]  # the rest guess at the user
        return Logits(audio.cpu().numpy(), self._net.lm_head(hidden).cpu().numpy())


# As in upstream's example.
TEMPERATURE = 0.9
TOP_K = 40
_AUDIO_DELAY = 2  # steps by which the audio streams trail the text

_HALF_CHARACTER = "\ufffd"
_LONGEST_CHARACTER = 4  # bytes, and so tokens


@dataclass(frozen=True)
class Said:
    """One frame, and the text that belongs to it."""

    audio: Samples
    text: str = ""


class DialogueDecoder:
    def __init__(self, model: UpstreamModel, codec: NemoCodec, lookahead: int, seed: int) -> None:
        self.frames = 0  # that the model has spoken, silent ones too
        self.hung_up_ms: int | None = None
        self.announced: list[tuple[int, str]] = []  # each backchannel's or interruption's ms and marker
        self._model, self._random = model, np.random.default_rng(seed)
        self._encoder, self._decoder = WindowedEncoder(codec, lookahead), WindowedDecoder(codec)
        self._tokens: deque[int] = deque()  # text whose audio is still to come
        self._unspelt: list[int] = []
        self._space = ""

    def begin(self, prompt: str, voice: Sequence[float]) -> Said:
        """The first frame, which depends on nothing that the user says."""
        logits, self._cache = self._model.begin(prompt, voice)
        delay = np.full(CODEBOOKS, DELAY_ID)
        for _ in range(_AUDIO_DELAY):
            self._tokens.append(self._sample(logits.text))
            logits = self._model.step(self._cache, delay, delay, self._tokens[-1])
        return self._speak(logits)

    def step(self, user: Samples) -> Said:
        """From the user's frame n to the agent's frame n + 1."""
        if self.hung_up_ms is not None:
            return Said(silence(FRAME))
        codes = self._encoder.push(user)
        return self._speak(self._model.step(self._cache, self._own, codes, self._tokens[-1]))

    def _speak(self, logits: Logits) -> Said:
        self._tokens.append(self._sample(logits.text))
        heads = logits.audio.copy()
        heads[:, DELAY_ID] = -np.inf
        self._own = np.array([self._sample(head) for head in heads])
        if END_ID in self._own:
            self.hung_up_ms = self.frames * FRAME_MS
            return Said(silence(FRAME))
        said = Said(self._decoder.push(self._own), self._words(self._tokens.popleft()))
        self.frames += 1
        return said

    def _sample(self, logits: NDArray[np.float32]) -> int:
        if not np.isfinite(logits.max()):
            raise AgentError("F-Actor's logits are not finite. Check the weights, or try another device.")
        best = np.argpartition(logits, -TOP_K)[-TOP_K:]
        weights = np.exp((logits[best].astype(np.float64) - logits.max()) / TEMPERATURE)
        return int(self._random.choice(best, p=weights / weights.sum()))

    def _words(self, token: int) -> str:
        if (piece := self._model.spell([token])) in self._model.markers:
            if piece.startswith(("[BC", "[INTER")):
                self.announced.append((self.frames * FRAME_MS, piece))
            self._unspelt, self._space = [], " "  # an utterance's first word has no space of its own
            return ""
        self._unspelt.append(token)
        text = self._model.spell(self._unspelt)
        if text.endswith(_HALF_CHARACTER) and len(self._unspelt) < _LONGEST_CHARACTER:
            return ""
        space, self._unspelt, self._space = self._space, [], ""
        return text if text.startswith(" ") else space + text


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

    def _load_parts(self) -> tuple[UpstreamModel, NemoCodec, str]:
        for module in ("torch", "transformers", "nemo"):
            if importlib.util.find_spec(module) is None:
                raise InputError(f"f-actor needs {module}. In an environment of its own, run: {_INSTALL}")
        device = self.device = _usable(self.device)
        try:
            codec = NemoCodec(device)
        except Exception as error:  # NeMo, the hub and its HTTP client share no base class
            is_missing = isinstance(error, ImportError)
            cure = f"Run: {_INSTALL}" if is_missing else "Check that huggingface.co can be reached."
            raise InputError(f"Could not load the codec '{CODEC}' ({cause_of(error)}). {cure}") from error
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
        """Upstream words its prompt from an annotated dialogue, so make up one with the wanted counts."""
        wordless = {"words": [], "end_time": 1}
        agent, user = 0, 1
        backchannels = [wordless] * self.backchannels
        utterances = [
            {**wordless, "speaker_idx": agent if self.starts else user, "uttr_type": None},
            {**wordless, "speaker_idx": user, "uttr_type": None, "backchannels": backchannels},
            *[{**wordless, "speaker_idx": agent, "uttr_type": "interrupt"}] * self.interruptions,
        ]
        dialogue = {
            "speakers": [self.speaker.capitalize(), _USER_NAME],
            "narrative": " ".join(narrative.split()),  # the template has one line for it
            "utterances": utterances,
        }
        build = self.checkout.prompt_builder()
        return str(build(dialogue, 1, 1, {"system": agent, "user": user}, speech=True))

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
        cause = cause_of(error)
        raise InputError(f"f-actor cannot use device={device} ({cause}). Try device=cpu.") from error
    return device
