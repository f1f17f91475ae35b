"""The JSON Schema, applied to what an editor's own YAML parser makes of a file."""

import json
import re

import pytest
import yaml
from jsonschema import Draft7Validator

from duplex_sim.scenario.load import SHIPPED, load_scenario
from tests.scenario.editor_schema import json_schema

SCHEMA = json.loads((SHIPPED / "scenario.schema.json").read_bytes())
MANUAL = (SHIPPED.parent / "docs" / "scenarios.md").read_text(encoding="utf-8")


def flags(text):
    return [error.message for error in Draft7Validator(SCHEMA).iter_errors(yaml.safe_load(text))]


def with_step(step):
    return f"cases: [{{id: 12, user: [{step}]}}]"


def test_the_shipped_schema_is_current():
    Draft7Validator.check_schema(SCHEMA)
    assert json_schema() == SCHEMA, "python tests/scenario/editor_schema.py > scenarios/scenario.schema.json"


@pytest.mark.parametrize("path", sorted(SHIPPED.rglob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_scenarios_are_valid(path):
    assert flags(path.read_bytes()) == []


def test_the_manuals_examples_are_valid(scenario):
    examples = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
    assert examples
    for example in examples:
        assert load_scenario(scenario(example)).cases
        assert flags(example) == []


@pytest.mark.parametrize(
    "step",
    [
        "say: 911",
        "say: no",
        "pause: 500ms",
        "{wait: agent-starts, timeout_s: 2 s}",
        "{say: Hi, expect: [Listen, {action: take-turn, within_ms: 800ms}]}",
        "{say: Hi, expect: {action: readback, text: 4471}}",
    ],
)
def test_what_we_accept_is_not_flagged(scenario, step):
    assert load_scenario(scenario(with_step(step))).cases
    assert flags(with_step(step)) == []


@pytest.mark.parametrize(
    "step",
    [
        "{say: Hi, expcet: yield}",
        "{say: Hi, expect: yeild}",
        "{say: Hi, expect: {action: yield, within_ms: soon}}",
        "{say: Hi, pause: 1}",
        "expect: yield",
        "say: [laughs]",
        "pause: -1",
        "wait: 2",
    ],
)
def test_mistakes_are_flagged(step):
    assert flags(with_step(step))
