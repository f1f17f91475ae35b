"""An agent's option, swept."""

from xml.etree import ElementTree

import pytest

import duplex_sim
from duplex_sim.agents.sweeps import resolve_each_value
from duplex_sim.errors import InputError
from duplex_sim.report import tables
from tests import sounds

HESITATES = f"""
cases:
  - id: hesitates
    user:
      - say: {sounds.QUESTION}
      - pause: 0.9
        expect: listen
      - say: {sounds.QUESTION}
        expect: take_turn
"""
OWN = """
from pathlib import Path
from typing import Literal
from duplex_sim.agents.builtin.reference import Silent

class Own(Silent):
    def __init__(self, wait=None, speed=1.0, mood: Literal["a", "b"] = "a", day="", file: Path = None, **_):
        pass
"""


@pytest.fixture
def values(tmp_path):
    (tmp_path / "own.py").write_text(OWN)

    def of(options):
        agents = resolve_each_value(f"{tmp_path}/own.py:Own:{options}", {})
        return [agent.swept and agent.swept.value for agent in agents]

    return of


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("wait=300/500", [300, 500]),
        ("speed=0.5 / 2,file=a/b", [0.5, 2]),
        ("mood=b/a", ["b", "a"]),
        ("unnamed=1/2", [1, 2]),
        ("day=12/25", [None]),
        ("file=2024/10", [None]),
        ("wait=org/model,url=ws://127.0.0.1/1/2", [None]),
    ],
)
def test_only_values_are_split_and_never_text(values, options, expected):
    assert values(options) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("speed=1/fast", "speed=fast is not valid"),
        ("speed=1/", "speed= is not valid"),
        ("speed=1/1.0", "each given once"),
        ("speed=1/2,wait=1/2", "sweeps one option"),
    ],
)
def test_a_bad_sweep_names_its_fault(values, options, message):
    with pytest.raises(InputError, match=message):
        values(options)


def test_a_scenarios_own_agent_may_hold_the_sweep():
    agents = resolve_each_value("mine:reply_ms=0", {"mine": "reference:yields=true/false"})
    assert [agent.name for agent in agents] == [f"mine:reply_ms=0,yields={v}" for v in ("true", "false")]


def test_a_longer_wait_trades_cut_offs_for_latency(scenario, tmp_path):
    path, agent = scenario(HESITATES), "reference:endpoint_ms=1200/300"
    results = duplex_sim.run(path, agent, out=tmp_path / "run")
    (curve,) = results.curves
    quick, patient = curve.points
    assert (curve.kind, curve.agent, curve.option) == ("agent", "reference", "endpoint_ms")
    assert [(point.value, point.cut_offs) for point in curve.points] == [(300, 1), (1200, 0)]
    assert patient.response_latency_ms.value == pytest.approx(1300, abs=40)
    assert quick.response_latency_ms.value == pytest.approx(400, abs=40)
    table = next(iter(tables.curve_tables(results.curves)))
    assert (table.headers, ["Unmeasured cases", "0", "0"] in table.rows) == (["", "300", "1200"], True)
    plot = ElementTree.parse(tmp_path / "run" / "conditions.svg")
    left, right = plot.findall(".//*[@aria-label='cut_off (a minute) against endpoint_ms']//{*}circle")
    assert float(left.get("cx")[:-1]) < float(right.get("cx")[:-1])
    assert float(left.get("cy")[:-1]) < float(right.get("cy")[:-1])
    assert duplex_sim.score(tmp_path / "run").curves == results.curves

    with pytest.raises(InputError, match="sweeps one option"):
        duplex_sim.run(path, agent, condition="noise:snr_db=20/10", out=tmp_path / "run")
    assert not (tmp_path / "run" / "earlier").exists()
