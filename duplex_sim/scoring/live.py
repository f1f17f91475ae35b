"""What scoring does differently when a person spoke through a sound card."""

from collections.abc import Iterable, Iterator

from duplex_sim.floor.events import Track
from duplex_sim.floor.spans import Doubt, Span
from duplex_sim.floor.withheld import FELL_BEHIND
from duplex_sim.recording.format import Glitch
from duplex_sim.recording.recording import Recording
from duplex_sim.speech import Bleed
from duplex_sim.timebase import to_s

_MOST_LISTED = 5
_AUDIBLE_ECHO_DB = -40  # headphones bleed a little too
GLITCHES = {
    "overflow": "The microphone overflowed and lost audio",
    "underflow": "The speaker had no audio to play for a moment",
    "late": "This machine fell behind the sound card",
}
_GLITCH_DOUBTS = {"overflow": "the microphone lost audio", "late": FELL_BEHIND}


def glitch_doubts(glitches: Iterable[Glitch]) -> list[Doubt]:
    """Lost audio shortens a latency, and our own stall lengthens it."""
    return [Doubt(Span(g.at, g.end), _GLITCH_DOUBTS[g.kind]) for g in glitches if g.kind in _GLITCH_DOUBTS]


def echo_warning(echo: Bleed | None) -> str | None:
    if echo is None or echo.gain_db <= _AUDIBLE_ECHO_DB:
        return None
    return (
        f"Echo: the agent's voice comes back through the microphone ({echo.gain_db:.0f} dB, "
        f"{echo.delay_ms} ms late). It is not counted as your speech, but it can hide a soft "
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
