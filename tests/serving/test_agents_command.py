"""`duplex-sim agents`"""

import json
import os
import sys

from duplex_sim.agents.registry import BUILT_IN

PLUGIN = '''
from typing import Literal
from duplex_sim import Agent
print("noise")

class Base(Agent):
    """speed: how fast
    it talks.
    Needs: patience.
    """

class Mine(Base):
    """Says [bold]little[/bold].

    mood: its mood.
    """
    def __init__(self, size: int, speed=1.5, mood: Literal["calm", "cross"] = "calm", api_key="sk-123"): ...
'''


def test_agents_are_listed_without_extras_and_despite_a_broken_one(cli, tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    for extra in ("torch", "transformers", "aiortc"):
        (tmp_path / f"{extra}.py").write_text("raise ModuleNotFoundError('hidden')")
    (info := tmp_path / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[duplex_sim.agents]\nmine = plugin:Mine\nbroken = gone:Gone\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    agents = {
        each["name"]: each for each in json.loads(cli("agents", "--json", env=environment).stdout)["agents"]
    }
    assert list(agents) == [*BUILT_IN, "broken", "mine"]
    assert [name for name, each in agents.items() if each["error"] or not each["summary"]] == ["broken"]
    assert agents["mine"]["needs"] == "patience."
    assert [tuple(option.values()) for option in agents["mine"]["options"]] == [
        ("size", True, None, None, None),
        ("speed", False, "1.5", None, "how fast it talks."),
        ("mood", False, "calm", ["calm", "cross"], "its mood."),
        ("api_key", False, "***", None, None),
    ]
    assert "Says [bold]little[/bold]." in cli("agents", "plugin.py:Mine").stdout


def test_a_misspelt_name_gets_a_suggestion(cli):
    done = cli("agents", "refrence")
    assert (done.returncode, "Did you mean 'reference'?" in done.stderr) == (2, True)
