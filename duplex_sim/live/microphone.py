"""A person as the caller: their microphone and speaker, through sounddevice and PortAudio."""

import threading
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

from duplex_sim.audio.samples import Samples
from duplex_sim.clock.drivers import ClockStopped
from duplex_sim.clock.sound_card import BUFFER_MS, Capture, Play, SoundCardClock
from duplex_sim.engine.agent_driver import AgentDriver
from duplex_sim.engine.callers.interface import Caller
from duplex_sim.errors import InputError, require, suggest
from duplex_sim.recording.format import DeviceHealth, Manifest, Marked
from duplex_sim.scenario.cases import Case
from duplex_sim.timebase import RATE, TICK


class Microphone(Caller):
    source = "microphone"
    patience_s = 5

    def __init__(self, case: Case, clock: SoundCardClock, longest: int) -> None:
        self.case, self.clock = case, clock
        self.length = 0
        self.stopping = False  # any thread may set this, and call `mark`
        self._marks: deque[int] = deque()
        self._longest = longest

    def mark(self) -> None:
        self._marks.append(self.clock.now())

    def start(self, driver: AgentDriver) -> None:
        self._log = driver.log

    async def goes_on(self) -> bool:
        self._log_marks()
        return not self.stopping and self.length < self._longest

    def exchange(self, heard: Samples) -> Samples:
        block = self.clock.swap(heard)
        self.length += TICK
        if block.overflow:
            self._log.glitch("overflow", self.length - TICK, self.length)
        if block.underflow:
            self._log.glitch("underflow", self.length - TICK, self.length)
        return block.samples

    def stop(self, length: int) -> None:
        self._log_marks()

    def _log_marks(self) -> None:
        while self._marks:
            self._log.add(Marked(at=min(self.length, self._marks.popleft())))

    def describe(self, manifest: Manifest) -> None:
        device = self.clock.device
        manifest.clock.mode = "device"
        manifest.clock.device = DeviceHealth(
            input=device.input,
            output=device.output,
            rate=device.rate,
            input_latency_ms=round(device.latency_s[0] * 1000),
            output_latency_ms=round(device.latency_s[1] * 1000),
            buffer_ms=BUFFER_MS,
            drift_ppm=self.clock.drift_ppm,
            failure=self.clock.failure,
        )


Direction = Literal["input", "output"]

_RATES = (48_000, 44_100, 32_000, 24_000, 16_000)  # each has a whole number of samples in a tick
_CLOSE_S = 2
_NOUNS = {"input": "microphone", "output": "speaker"}
_SEE_LIST = "`duplex-sim live --list-devices` shows them all."


@dataclass(frozen=True)
class Listed:
    number: int
    name: str
    system: str  # the host API; Windows lists each device under several
    channels: dict[Direction, int]
    default_for: list[Direction]


def _sounddevice() -> Any:
    try:
        return require("sounddevice", "live", "Talking to an agent")
    except OSError as error:
        raise InputError(
            f"PortAudio could not be loaded ({error}). Install it: `apt install libportaudio2` on Debian "
            "or Ubuntu, `dnf install portaudio` on Fedora, `brew install portaudio` on macOS."
        ) from None
    except InputError:
        raise
    except Exception as error:  # its own error's class cannot be named when the import fails
        raise InputError(f"PortAudio could not start ({error}). Is the sound system running?") from None


def list_devices() -> list[Listed]:
    sd = _sounddevice()
    directions: tuple[Direction, Direction] = ("input", "output")
    devices = [
        Listed(
            number,
            device["name"],
            sd.query_hostapis(device["hostapi"])["name"],
            {direction: device[f"max_{direction}_channels"] for direction in directions},
            [direction for direction in directions if sd.default.device[direction] == number],
        )
        for number, device in enumerate(sd.query_devices())
    ]
    if not devices:
        raise InputError(
            "No audio device was found. Plug in a headset. A container or a remote machine usually has "
            "none: run `duplex-sim serve` there, and talk to it from here with --agent pcm:url=..."
        )
    return devices


def choose(devices: list[Listed], direction: Direction, asked: str | None) -> Listed:
    """`asked` is a device's number, its name, or part of its name."""
    noun = _NOUNS[direction]
    able = [device for device in devices if device.channels[direction]]
    if not able:
        raise InputError(f"No {noun} was found. Plug one in, and let this terminal use it.")
    if asked is None:
        return next((device for device in able if direction in device.default_for), able[0])
    if asked.isdecimal():
        if numbered := [device for device in able if device.number == int(asked)]:
            return numbered[0]
        raise InputError(f"--{direction}: no {noun} has the number {asked}. {_SEE_LIST}")
    named = [device for device in able if asked.casefold() == device.name.casefold()]
    named = named or [device for device in able if asked.casefold() in device.name.casefold()]
    if not named:
        nearest = suggest(asked, [device.name for device in able])
        raise InputError(f"--{direction}: there is no {noun} '{asked}'. {nearest} {_SEE_LIST}")
    if len(named) > 1:
        choices = "; ".join(f"{device.number} for {device.name} ({device.system})" for device in named)
        raise InputError(f"--{direction}: '{asked}' fits several. Give a number: {choices}.")
    return named[0]


class PortAudioDevice:
    """A stream for each direction.

    One stream for both would ask ALSA for its delay. The PulseAudio plugin fails that until the server has
    first reported it, after a start and after each underrun, and PortAudio then ends the stream. It would
    also put zeros into the microphone's audio whenever the speaker was about to run dry.
    """

    def __init__(self, microphone: str | None, speaker: str | None) -> None:
        self._sd = _sounddevice()
        devices = list_devices()
        source, sink = choose(devices, "input", microphone), choose(devices, "output", speaker)
        self.input, self.output = source.name, sink.name
        self._streams: list[Any] = []
        refusals = []
        for rate in _RATES:
            try:
                self._open(source, sink, rate)
                return
            except self._sd.PortAudioError as error:
                refusals.append(error)
                self.close()
        raise InputError(
            f"{self.input} and {self.output} could not be opened together ({refusals[0]}). "
            f"Close any program that holds them, or choose others with --input and --output. {_SEE_LIST}"
        )

    def _open(self, source: Listed, sink: Listed, rate: int) -> None:
        alike = {"samplerate": rate, "blocksize": TICK * rate // RATE, "dtype": "float32", "latency": "low"}
        ears = min(2, sink.channels["output"])  # a mono stream may play in one ear only
        speaker = self._sd.OutputStream(device=sink.number, channels=ears, callback=self._on_output, **alike)
        self._streams.append(speaker)
        microphone = self._sd.InputStream(device=source.number, channels=1, callback=self._on_input, **alike)
        self._streams.append(microphone)  # started last, since it starts the clock
        self.rate = rate
        self.latency_s: tuple[float, float] = (microphone.latency, speaker.latency)

    def start(self, capture: Capture, play: Play) -> None:
        self._capture, self._play = capture, play
        try:
            for stream in self._streams:
                stream.start()
        except self._sd.PortAudioError as error:
            raise ClockStopped(f"{self.input} and {self.output} could not be started ({error}).") from None

    def _on_input(self, captured: Any, _frames: int, _times: Any, status: Any) -> None:
        if self._streams:
            self._capture(captured[:, 0].copy(), status.input_overflow)

    def _on_output(self, to_play: Any, _frames: int, _times: Any, status: Any) -> None:
        due = self._play(status.output_underflow) if self._streams else None
        to_play[:] = 0 if due is None else due.clip(-1, 1)[:, None]

    def close(self) -> None:
        """A stalled driver may never answer, and must not keep the recording from being saved."""
        streams, self._streams = self._streams, []
        for stream in streams:
            closing = threading.Thread(target=stream.close, daemon=True)
            closing.start()
            closing.join(_CLOSE_S)
