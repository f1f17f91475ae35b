"""Keeps results under different line conditions apart."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from duplex_sim.recording.recording import AGENT_INPUT
from duplex_sim.scenario.conditions import Network, describe, identity, labelled
from duplex_sim.scoring.results import CaseResult
from duplex_sim.storage import digest

_MOST_LISTED = 3


def line_of(case: CaseResult) -> str:
    """Equal for cases that were recorded under the same conditions."""
    return digest(identity(case.conditions))


def keep_apart(cases: Sequence[CaseResult]) -> None:
    """Where several runs gave an agent one case under different conditions, each gets a label of its own."""
    lines: dict[tuple[str | None, str], set[str]] = defaultdict(set)
    for case in cases:
        lines[case.agent, case.id].add(line_of(case))
    mixed = {agent for (agent, _), seen in lines.items() if len(seen) > 1}
    named: dict[tuple[str, str], list[str]] = defaultdict(list)
    for case in cases:
        if case.agent and case.agent in mixed and case.conditions:
            label = "" if case.swept and case.swept.kind == "line" else describe(case.conditions)
            namesakes = named[case.agent, describe(case.conditions)]  # two noise files may share a name
            namesakes += [line_of(case)] * (line_of(case) not in namesakes)
            if number := namesakes.index(line_of(case)):
                label = f"{label} #{number + 1}".strip()
            case.agent = labelled(case.agent, label) if label else case.agent


def notes(cases: Sequence[CaseResult]) -> Iterator[str]:
    """What one agent's figures include."""
    if not (degraded := [case for case in cases if case.conditions]):
        return
    lines = list(dict.fromkeys(describe(case.conditions) for case in degraded))
    listed = "; ".join(lines[:_MOST_LISTED]) + ("; and more" if len(lines) > _MOST_LISTED else "")
    share = f", in {len(degraded)} of {len(cases)} cases" if len(degraded) < len(cases) else ""
    yield f"Line conditions{share}: {listed}. What the agent heard is in each case's {AGENT_INPUT}."
    networks = (c for case in degraded for c in case.conditions if isinstance(c, Network) and c.delay_ms)
    for delay_ms, jitter_ms in dict.fromkeys((each.delay_ms, each.jitter_ms) for each in networks):
        varying = f", give or take up to {2 * jitter_ms:g} ms of jitter" if jitter_ms else ""
        yield (
            f"Latency, FCL, time to yield and verdicts include the simulated network's round trip of "
            f"{2 * delay_ms:g} ms ({delay_ms:g} ms each way){varying}."
        )
