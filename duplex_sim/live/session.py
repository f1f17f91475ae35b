"""A live session from start to end: the agent, the screen, and the recording that it adds to a run."""

import asyncio
import contextlib
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.console import Console

from duplex_sim.agents.builtin.oracle import Oracle
from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.clock.sound_card import Device, SoundCardClock
from duplex_sim.coercion import FieldError
from duplex_sim.engine import agent_driver
from duplex_sim.engine.callers.interface import Tick
from duplex_sim.engine.case_runner import RealTimeTuning
from duplex_sim.engine.conversation import converse
from duplex_sim.engine.settings import Settings
from duplex_sim.errors import InputError, suggest
from duplex_sim.live.microphone import Microphone
from duplex_sim.live.screen import Screen, keyboard
from duplex_sim.recording.format import Manifest
from duplex_sim.recording.run import Planned, Run, place_of
from duplex_sim.report.terminal import plain
from duplex_sim.scenario import dsb_ifeval
from duplex_sim.scenario.cases import LEVELS, Case, expand
from duplex_sim.scenario.document import Document
from duplex_sim.scenario.load import Scenario, locate, scenario_files
from duplex_sim.scenario.schema import CaseEntry, Role, ScenarioFile, Step

RUN_NAME = "live"

_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # no system has all four


async def talk(
    agent: ResolvedAgent, case: Case, device: Device, longest: int, run: Run, console: Console
) -> Manifest:
    """Raises AgentError or InputError when nothing could be recorded."""
    if isinstance(agent.agent, Oracle):
        raise InputError("The oracle reads the user's script, and a person has none. Choose another agent.")
    console.print(plain(f"Microphone: {device.input}. Speaker: {device.output}. Starting {agent.name}."))
    await agent_driver.load(agent.agent)

    microphone, tuning = Microphone(case, SoundCardClock(device), longest), RealTimeTuning()
    with _ending_on_signals(microphone), keyboard() as read_keys:
        screen = Screen(console, read_keys, microphone)
        watching = asyncio.create_task(asyncio.to_thread(screen.watch))
        try:
            tuning.begin()
            return await record_session(run, agent, microphone, screen.ticks.append)
        finally:
            screen.over = True
            tuning.end()
            await agent_driver.unload(agent.agent)
            await watching


async def record_session(
    run: Run, agent: ResolvedAgent, microphone: Microphone, on_tick: Callable[[Tick], None] | None = None
) -> Manifest:
    """Each session is a new case of the run, so that none replaces another."""
    name = f"{RUN_NAME}-{len(run.plan.recordings) + 1}"
    microphone.case = microphone.case.model_copy(update={"id": name, "conversation": name})
    run.extend({(place := place_of(agent.name, name, 1)): Planned(case=name, agent=agent.name, live=True)})
    clock, microphone.on_tick = microphone.clock, on_tick
    settings = Settings(max_lateness_ms=50)  # a sound card hands its audio over in bursts
    talking = asyncio.create_task(converse(microphone, agent, clock, run.new_draft(place), settings))
    try:
        while not (talking.done() or microphone.length or microphone.stopping):
            await asyncio.wait([talking], timeout=0.1)
        if not (talking.done() or microphone.length):  # the person gave up on a server that is slow to start
            talking.cancel()
            await asyncio.wait([talking])
            raise KeyboardInterrupt
        recorder, failure = await talking
        manifest = recorder.finish().manifest
    finally:
        clock.device.close()
        if not microphone.length:
            run.withdraw(place)
    if not microphone.length:
        raise failure or (
            InputError(f"{clock.failure} Nothing was recorded.") if clock.failure else KeyboardInterrupt
        )
    run.add(place)
    return manifest


@contextlib.contextmanager
def _ending_on_signals(microphone: Microphone) -> Iterator[None]:
    """Ctrl-C, or a closed window, ends the session as `q` does, and cannot cut its saving short."""

    def stop(*_: object) -> None:
        microphone.stopping = True

    with contextlib.ExitStack() as restore:
        for number in (getattr(signal, name) for name in _ENDING_SIGNALS if hasattr(signal, name)):
            before = signal.signal(number, stop)
            restore.callback(signal.signal, number, before)
        yield


def in_role(source: str, scenario: Scenario, name: str | None, level: str | None) -> Case:
    """`name` is the role's key or its name. A conflict level takes the conflict of the role's first case."""
    roles = _roles(source, scenario)
    if not roles:
        raise InputError(f"{source} has no roles. Give --prompt instead.")
    if name is None:
        raise InputError(f"Say which role with --role. Choose from: {', '.join(roles)}.")
    for key, role in roles.items():
        if name.casefold() in (key.casefold(), (role.name or "").casefold()):
            break
    else:
        raise InputError(f"{source} has no role '{name}'. {suggest(name, roles)}")
    asked = level or ("L2" if role.persona else "L1")
    chosen = next((each for each in LEVELS if each.casefold() == asked.casefold()), None)
    if chosen is None:
        raise InputError(f"There is no level '{level}'. Choose from: {', '.join(LEVELS)}.")

    cases = [case for case in scenario.cases if case.role == role and case.level == chosen]
    if not cases:
        stand_in = CaseEntry(id="live", role="live", levels=[chosen], user=[Step(pause=1)])
        try:
            cases = expand(stand_in, ScenarioFile(roles={"live": role}, cases=[stand_in]))
        except FieldError:
            raise InputError(
                f"{source}: the role {name} has no prompt at {chosen}. Try another --level."
            ) from None
    # A live session simulates no line conditions.
    return cases[0].model_copy(update={"steps": [], "conditions": None})


def _roles(source: str, scenario: Scenario) -> dict[str, Role]:
    path = locate(Path(source))
    if (path / dsb_ifeval.MANIFEST).exists():
        return {case.role.name: case.role for case in scenario.cases if case.role and case.role.name}
    files = scenario_files(path) if path.is_dir() else [path]
    return {
        key: role.model_copy(update={"name": role.name or key})
        for file in files
        for key, role in ScenarioFile.model_validate(Document(file).data).roles.items()
    }
