"""Our own minimal protocol, which docs/pcm.md describes."""

from duplex_sim.agents.remote.pcm.client import Pcm

__all__ = ["Pcm"]
