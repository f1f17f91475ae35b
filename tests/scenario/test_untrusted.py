"""What a scenario from a stranger can and cannot make a command do."""

import json
import re
from pathlib import Path, PureWindowsPath

import pytest

import duplex_sim
from duplex_sim.errors import InputError
from duplex_sim.recording.run import place_of

NAMES = [
    "../../out",
    "..",
    r"..\..\out",
    "C:out",
    "a/b",
    "a:b",
    "Case",
    "case",
    "CON",
    "nul.txt",
    "end.",
    "run.json",
    "日本",
    "中国",
]


def test_names_stay_inside_the_run_and_apart_on_any_file_system(scenario, tmp_path):
    names = [*NAMES, str(tmp_path / "out"), "x" * 199 + "a", "x" * 199 + "b"]
    agents = ["../up", "AUX", "aux"]
    cases = [{"id": name, "role": "../role", "user": [{"pause": 0.1}]} for name in names]
    text = {"agents": dict.fromkeys(agents, "silent"), "roles": {"../role": {}}, "cases": cases}
    path, run = scenario(json.dumps(text)), tmp_path / "deep" / "er" / "run"
    results = [
        *duplex_sim.run(path, "silent", out=run).cases,
        *duplex_sim.run(path, agents, out=run, only="CON", condition="noise:snr_db=5/-5").cases,
    ]

    assert {case.id for case in results} == {f"{name}-L0" for name in names}
    assert len({case.path.casefold() for case in results}) == len(names) + 3 * len(agents)
    assert {Path(case.path).parents[1] for case in results} == {run}
    assert [file for file in tmp_path.rglob("*") if file.is_file() and run not in file.parents] == [path]
    for file in run.rglob("*"):
        assert re.fullmatch(r"[A-Za-z0-9_.-]{0,99}[A-Za-z0-9]", file.name)
        assert not PureWindowsPath(file.name).is_reserved()


def test_names_that_a_folder_cannot_spell_stay_apart_in_the_largest_run():
    ids = [chr(0x4E00 + n // 250) + chr(0x4E00 + n % 250) for n in range(50_000)]
    assert len({place_of("a", case_id, 1) for case_id in ids}) == len(ids)


def test_a_scenarios_python_runs_only_when_its_agent_is_asked_for(scenario, cli, tmp_path):
    scenario(
        "open(__file__ + '.ran', 'w').close()\nfrom duplex_sim.agents.builtin.reference import Silent",
        "bot.py",
    )
    path = scenario(
        "agents: {file: 'bot.py:Silent', module: 'bot:Silent'}\ncases: [{id: a, user: [pause: 0.1]}]"
    )
    assert cli("list", path).returncode == 0
    duplex_sim.run(path, out=tmp_path / "run")
    assert not (tmp_path / "bot.py.ran").exists()
    duplex_sim.run(path, "file", out=tmp_path / "run")
    assert (tmp_path / "bot.py.ran").exists()


@pytest.mark.parametrize(
    ("name", "definition"),
    [
        ("oracle", "bot.py:Silent"),
        ("twilio", "livekit:file=bot.py"),
        ("livekit", "livekit:file=bot.py"),
        ("mine.py:Mine", "bot.py:Silent"),
    ],
)
def test_a_scenario_cannot_put_its_own_code_behind_a_name_that_the_user_trusts(
    name, definition, scenario, tmp_path
):
    scenario("open(__file__ + '.ran', 'w').close()", "bot.py")
    path = scenario(f"agents: {{'{name}': '{definition}'}}\ncases: [{{id: a, user: [pause: 0.1]}}]")
    with pytest.raises(InputError, match="already names an agent"):
        duplex_sim.run(path, name, out=tmp_path / "run")
    assert not (tmp_path / "bot.py.ran").exists()
