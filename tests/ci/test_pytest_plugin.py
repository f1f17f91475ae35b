"""Scenarios as pytest tests, in a pytest of their own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

SCENARIO = """
limits: {response_latency_p95_ms: 100}
cases:
  - {id: prompt, user: [{say: Is anybody there at all, expect: take_turn}]}
  - {id: hasty, user: [{say: Is anybody there at all, expect: {action: take_turn, within_ms: 100}}]}
  - {id: last, prompt: crash, user: [pause: 1]}
"""

BOT = """
from duplex_sim.agents.builtin.reference import Reference

class Bot(Reference):
    async def load(self):
        with open("loads", "a") as file:
            file.write("x")
        await super().load()

    def open(self, line):
        assert line.prompt != "crash", "no thanks"
        return super().open(line)
"""


@pytest.fixture
def run_pytest(scenario, tmp_path):
    scenario(SCENARIO, "calls.yaml")
    scenario("services: {}", "compose.yaml")
    scenario(BOT, "bot.py")

    def run(*arguments):
        command = [sys.executable, "-m", "pytest", "-p", "duplex_sim.pytest_plugin", *arguments]
        alone = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path, env=alone, capture_output=True, text=True).stdout

    return run


def test_cases_pass_fail_or_error_with_one_load_of_the_agent(run_pytest, tmp_path):
    shown = run_pytest("calls.yaml", "--duplex-agent=bot.py:Bot")
    assert "1 failed, 1 passed, 2 errors" in shown  # with a case unmeasured, so is the limit
    assert "the deadline is 100 ms" in shown
    assert "no thanks" in shown
    assert Path(re.findall(r"^Audio: (.*hasty.*)", shown, re.MULTILINE)[0]).is_file()
    assert (tmp_path / "loads").read_text() == "x"


def test_only_the_chosen_cases_are_played(run_pytest, scenario, tmp_path):
    scenario("[pytest]\nduplex_scenarios = call*.yaml\nduplex_agent = reference", "pytest.ini")
    assert "1 failed, 2 deselected" in run_pytest("-k", "hasty or last", "-x")
    assert len(list(tmp_path.glob("runs/**/audio.flac"))) == 1
    assert "over the limit of 100 ms" in run_pytest("-k", "limits")


def test_a_run_keeps_its_noise_file_for_a_replay(run_pytest, scenario, tmp_path):
    soundfile.write(tmp_path / "cafe.wav", np.random.default_rng(0).normal(0, 0.1, 8000), 8000)
    scenario("conditions: ['noise:snr_db=20,file=cafe.wav']\n" + SCENARIO, "calls.yaml")
    assert "1 skipped" in run_pytest("calls.yaml", "--duplex-agent=silent", "-k", "last")
    assert len(list(tmp_path.glob("runs/**/noise-*.flac"))) == 1


def test_other_yaml_is_left_alone_and_costs_no_import(run_pytest, scenario):
    scenario("import sys\ndef test_light():\n    assert 'numpy' not in sys.modules", "test_light.py")
    assert re.search(r"= 1 passed in", run_pytest())


def test_bad_input_gets_a_message(run_pytest):
    assert "compose.yaml:1" in run_pytest("compose.yaml")
    assert "Name the agent to test" in run_pytest("calls.yaml", "-x")
