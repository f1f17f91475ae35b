from duplex_sim.agents.remote.pipecat.adapter import Pipecat

__all__ = ["Pipecat"]
