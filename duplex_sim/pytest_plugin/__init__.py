"""Collects a scenario's cases as pytest tests. Every pytest run imports this, so it imports only pytest."""

from fnmatch import fnmatch
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("duplex-sim")
    group.addoption(
        "--duplex-agent", metavar="SPEC", help="The agent to test, as NAME[:key=value,...] or file.py:Class."
    )
    group.addoption(
        "--duplex-out",
        metavar="DIR",
        default="runs",
        help="Each scenario is recorded into a new folder inside this one.",
    )
    parser.addini("duplex_agent", "The default for --duplex-agent.")
    parser.addini(
        "duplex_scenarios",
        "Patterns of the scenario files to collect, relative to pytest's root folder.",
        type="args",
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() not in (".yaml", ".yml"):
        return None
    root, globs = parent.config.rootpath, parent.config.getini("duplex_scenarios")
    listed = file_path.is_relative_to(root) and any(
        fnmatch(file_path.relative_to(root).as_posix(), glob.removeprefix("./")) for glob in globs
    )
    if not (listed or parent.session.isinitpath(file_path)):
        return None
    from duplex_sim.pytest_plugin.items import ScenarioCollector

    return ScenarioCollector.from_parent(parent, path=file_path)
