"""The tests of one scenario file: one for each case, and one for each limit."""

import asyncio
import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import pytest

from duplex_sim.agents.registry import resolve
from duplex_sim.api import finish, make_scorer
from duplex_sim.engine.batch import Batch
from duplex_sim.engine.case_runner import CaseRunner, refuse_without_models
from duplex_sim.engine.script import script_of
from duplex_sim.engine.settings import Settings
from duplex_sim.errors import InputError
from duplex_sim.figures.gates import check_case_limits, check_limits, gates_of
from duplex_sim.recording import store
from duplex_sim.recording.run import Plan, Run, new_folder
from duplex_sim.report.ci import (
    UNCHECKED,
    explanation,
    faults,
    is_unchecked,
    is_unmeasured,
    limit_explanation,
)
from duplex_sim.report.text import printable
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.conditions import labelled
from duplex_sim.scenario.load import Scenario, load_scenario
from duplex_sim.scenario.sweeps import Swept
from duplex_sim.scoring.results import CaseResult
from duplex_sim.spec import redact


class CasePlayer:
    def __init__(self, agent: str, runs: Path) -> None:
        self._agent, self._runs = agent, runs / os.environ.get("PYTEST_XDIST_WORKER", "")
        self._open = contextlib.ExitStack()
        # A loop of its own, which never becomes the current one of other plugins' async tests.
        self._loop = self._open.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))
        self._scorer, self._worker = make_scorer(), CaseRunner()
        self._prepared: dict[Path, tuple[Batch, Run]] = {}  # by scenario file
        self._results: dict[tuple[Path, str, Swept | None], CaseResult] = {}

    def result(self, file: Path, scenario: Scenario, case: Case) -> CaseResult:
        if file not in self._prepared:
            self._prepared[file] = self._prepare(file, scenario)
        if (key := (file, case.id, case.swept)) not in self._results:
            self._results[key] = self._loop.run(self._play(case, *self._prepared[file]))
        return self._results[key]

    def close(self) -> None:
        with self._open:
            self._loop.run(self._worker.close())
            for _, run in self._prepared.values():
                if run.recorded():
                    finish(run, self._scorer)

    def _prepare(self, file: Path, scenario: Scenario) -> tuple[Batch, Run]:
        """Always a new run: a test that reused a recording would not be testing today's agent."""
        agent = resolve(self._agent, scenario.agents)
        self._worker.offer(agent)
        plan = Plan(scenario=scenario.name, notes=scenario.notes, limits=gates_of(base=scenario.limits))
        run = self._open.enter_context(Run.join(new_folder(file, self._runs), plan))
        return Batch(scenario, agent, None, Settings(), scenario.limits), run

    async def _play(self, case: Case, batch: Batch, run: Run) -> CaseResult:
        refuse_without_models([case], caller=None, has_judge=False)
        run.extend(planned := batch.plan(case, script_of(batch.scenario, case).digest))
        await batch.record(run, [place := next(iter(planned))], [self._worker])
        return await replace(self._scorer, hears_all=run.plan.limits.need_words).score(
            store.load(run.folder / place)
        )


_PLAYER = pytest.StashKey[CasePlayer]()


class ScenarioCollector(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenario = load_scenario(self.path)
        except InputError as error:
            raise self.CollectError(_safe(str(error).split("\n"))) from None
        for case in scenario.cases:
            name = labelled(case.id, case.swept.label) if case.swept else case.id
            yield CaseTest.from_parent(self, name=printable(name), scenario=scenario, cases=[case])
        for name in scenario.limits.model_dump(exclude_none=True):
            yield LimitTest.from_parent(self, name=f"limits.{name}", scenario=scenario, cases=scenario.cases)


class _Test(pytest.Item):
    def __init__(self, *, scenario: Scenario, cases: Sequence[Case], **node: Any) -> None:
        super().__init__(**node)
        self.scenario, self._cases = scenario, cases
        self.results: list[CaseResult] = []

    def setup(self) -> None:
        """Recording is the setup, so that pytest counts a case that was not measured as an error."""
        try:
            player = _player(self.config)
            self.results = [player.result(self.path, self.scenario, case) for case in self._cases]
        except InputError as error:
            problem = str(error).split("\n")
        else:
            problem = next((_explained(result) for result in self.results if is_unmeasured(result)), [])
        if problem:
            _fail(problem)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class CaseTest(_Test):
    def runtest(self) -> None:
        if faults(self.results[0]):
            _fail(_explained(self.results[0]))
        if unmet := [limit.reason for limit in check_case_limits(self.results) if not limit.passed]:
            _fail(unmet)
        if is_unchecked(self.results[0]) and not self.results[0].limits:
            pytest.skip(UNCHECKED)


class LimitTest(_Test):
    def runtest(self) -> None:
        for limit in check_limits(self.scenario.limits, self.results):
            if f"limits.{limit.name}" == self.name and not limit.passed:
                folder = Path(self.results[0].path).parent
                _fail([limit.reason, *limit_explanation(limit, self.results), f"Recordings: {folder}"])


def _player(config: pytest.Config) -> CasePlayer:
    if _PLAYER not in config.stash:
        # With a default, a forgotten option would test the wrong agent, and pass.
        if not (agent := config.getoption("duplex_agent") or config.getini("duplex_agent")):
            raise InputError(
                "Name the agent to test: --duplex-agent=SPEC, or duplex_agent in pytest's settings."
            )
        config.stash[_PLAYER] = CasePlayer(
            agent, config.invocation_params.dir / config.getoption("duplex_out")
        )
        config.add_cleanup(config.stash[_PLAYER].close)
    return config.stash[_PLAYER]


def _explained(result: CaseResult) -> list[str]:
    return [*faults(result), *result.notes, *explanation(result)]


def _safe(lines: Sequence[str]) -> str:
    return "\n".join(printable(redact(line)) for line in lines)


def _fail(lines: Sequence[str]) -> NoReturn:
    pytest.fail(_safe(lines), pytrace=False)
