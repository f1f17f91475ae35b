"""Real microphones and speakers, through sounddevice and PortAudio."""

import threading
from dataclasses import dataclass
from typing import Any, Literal

from duplex_sim.errors import InputError, require, suggest
from duplex_sim.live.clock import DeviceError, Exchange
from duplex_sim.timebase import RATE, TICK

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
    """One stream in both directions, so that one callback moves both channels."""

    def __init__(self, microphone: str | None, speaker: str | None) -> None:
        self._sd = _sounddevice()
        devices = list_devices()
        source, sink = choose(devices, "input", microphone), choose(devices, "output", speaker)
        self.input, self.output = source.name, sink.name
        self._closed = False
        refusals = []
        for rate in _RATES:
            try:
                self._stream = self._sd.Stream(
                    device=(source.number, sink.number),
                    channels=(1, min(2, sink.channels["output"])),  # mono may reach one ear only
                    samplerate=rate,
                    blocksize=TICK * rate // RATE,
                    dtype="float32",
                    latency="low",
                    callback=self._callback,
                )
            except self._sd.PortAudioError as error:
                refusals.append(error)
            else:
                self.rate: int = rate
                self.latency_s: tuple[float, float] = self._stream.latency
                return
        raise InputError(
            f"{self.input} and {self.output} could not be opened together ({refusals[0]}). "
            f"Close any program that holds them, or choose others with --input and --output. {_SEE_LIST}"
        )

    def start(self, exchange: Exchange) -> None:
        self._exchange = exchange
        try:
            self._stream.start()
        except self._sd.PortAudioError as error:
            raise DeviceError(f"{self.input} and {self.output} could not be started ({error}).") from None

    def _callback(self, captured: Any, to_play: Any, _frames: int, _times: Any, status: Any) -> None:
        due = None
        if not self._closed:
            due = self._exchange(captured[:, 0].copy(), status.input_overflow, status.output_underflow)
        to_play[:] = 0 if due is None else due.clip(-1, 1)[:, None]

    def close(self) -> None:
        """A stalled driver may never answer, and must not keep the recording from being saved."""
        if self._closed:
            return
        self._closed = True
        closing = threading.Thread(target=self._stream.close, daemon=True)
        closing.start()
        closing.join(_CLOSE_S)
