"""What a run's options say about how each conversation is recorded."""

from dataclasses import dataclass

from duplex_sim.checks.evidence import Profile
from duplex_sim.models.recognition import DEFAULT_RECOGNISER
from duplex_sim.speech import DetectorName


@dataclass(frozen=True)
class Settings:
    detector: DetectorName = "silero"
    max_lateness_ms: float = 10  # a longer wait for our loop is a stall
    agent_timeout_s: float | None = None  # None leaves it to the agent
    control: bool = True  # record a control wherever it could change a verdict
    recogniser: str = DEFAULT_RECOGNISER  # for a caller that must hear an agent which gives no text
    caller: str = ""  # the spec of the model that plays a caller with a goal
    profile: Profile = "strict"  # tells whether a stall touched a verdict, so that the case is recorded again
    counts_compute: bool = False  # in lock-step, whether the agent's compute counts towards deadlines
    any_stall_voids: bool = False  # for audio that is timed by a scorer which knows nothing of stalls
