"""What scoring does differently when a person spoke through a sound card."""

from collections.abc import Iterable, Iterator

import numpy as np

from duplex_sim.floor.events import Track
from duplex_sim.floor.spans import Doubt, Span
from duplex_sim.recording.format import Glitch
from duplex_sim.recording.recording import Recording
from duplex_sim.scoring.stalls import FELL_BEHIND
from duplex_sim.speech import FRAME, Bleed, Features, Frames, Powers, find_bleed
from duplex_sim.timebase import from_s, to_ms, to_s

# Lengths are in 5 ms frames.
_STRETCH = from_s(15) // FRAME
_ECHO_TAIL = from_s(1) // FRAME  # longer than any delay and ringing

_MOST_LISTED = 5
_AUDIBLE_ECHO_DB = -40  # headphones bleed a little too
GLITCHES = {
    "overflow": "The microphone overflowed and lost audio",
    "underflow": "The speaker ran dry for a moment",
    "late": "This machine fell behind the sound card",
}
_GLITCH_DOUBTS = {"overflow": "the microphone lost audio", "late": FELL_BEHIND}


def without_echo(features: Features, agent: Powers) -> tuple[Frames, Bleed | None]:
    """The person's channel with the agent's echo marked, and that echo at its loudest.

    An echo moves when devices drift or overflow, and goes when headphones are put on, so each stretch
    has its own. One with too little speech to show it takes a neighbour's.
    """
    starts = range(0, len(agent), _STRETCH)
    ends = [min(start + _STRETCH, len(agent)) for start in starts]
    stretches = [slice(max(0, end - _STRETCH), end) for end in ends]
    found = [find_bleed(agent[stretch], features.bands[stretch]) for stretch in stretches]
    overall = find_bleed(agent, features.bands)

    power = agent.sum(axis=1)
    expected = np.zeros_like(power)
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        before = max(0, start - _ECHO_TAIL)
        near = [bleed for bleed in found[max(0, index - 1) : index + 2] if bleed]
        for bleed in near or filter(None, [overall]):
            echo = bleed.expected(power[before : end + _ECHO_TAIL])[start - before : end - before]
            np.maximum(expected[start:end], echo, out=expected[start:end])
    loudest = max(filter(None, [*found, overall]), key=lambda bleed: bleed.gain_db, default=None)
    return Frames(features, expected if loudest else None), loudest


def glitch_doubts(glitches: Iterable[Glitch]) -> list[Doubt]:
    """Lost audio shortens a latency and our own stall lengthens it, so across either it is unknown."""
    return [Doubt(Span(g.at, g.end), _GLITCH_DOUBTS[g.kind]) for g in glitches if g.kind in _GLITCH_DOUBTS]


def echo_warning(echo: Bleed | None) -> str | None:
    if echo is None or echo.gain_db <= _AUDIBLE_ECHO_DB:
        return None
    return (
        f"Echo: the agent's voice comes back through the microphone ({echo.gain_db:.0f} dB, "
        f"{to_ms(echo.delay * FRAME)} ms late). It is not counted as your speech, but it can hide a soft "
        "barge-in, and the agent hears it. Use headphones."
    )


def notes(recording: Recording, user: Track, echo: Bleed | None) -> Iterator[str]:
    if (device := recording.manifest.clock.device) is None:
        return
    if device.failure:
        yield f"The session ended early, at {to_s(user.length):.1f} s. {device.failure}"
    if not user.speech:
        yield "No speech was found on the microphone. Check that it is not muted, or choose another --input."
    if warning := echo_warning(echo):
        yield warning
    yield (
        "The figures leave device latency out. The person waited about "
        f"{device.input_latency_ms + device.output_latency_ms + device.buffer_ms} ms longer: "
        f"{device.input_latency_ms} ms in and {device.output_latency_ms} ms out, as the driver reports them, "
        f"and {device.buffer_ms} ms in our buffer."
    )
    drift = (
        "unknown without 40 s of unbroken audio"
        if device.drift_ppm is None
        else f"{device.drift_ppm:+.0f} ppm"
    )
    yield f"Overflows: {device.overflows}. Speaker gaps: {device.underflows}. Clock drift: {drift}."
    for kind, what in GLITCHES.items():
        if times := [f"{to_s(g.at):.1f}" for g in recording.entries(Glitch) if g.kind == kind]:
            more = f" and {len(times) - _MOST_LISTED} more times" * (len(times) > _MOST_LISTED)
            effect = "" if kind == "underflow" else " A latency that spans such a moment is left out."
            yield f"{what} (at {', '.join(times[:_MOST_LISTED])} s{more}).{effect}"
