"""What a release offers stays. To add to it on purpose: python tests/test_public_surface.py"""

import inspect
from pathlib import Path

import typer

import duplex_sim
from duplex_sim.agents.registry import list_agents
from duplex_sim.cli import app

LISTED = Path(__file__).with_name("public_surface.txt")
MANUAL = Path(__file__).parents[1] / "docs" / "python.md"


def commands(command, name):
    flags = [flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")]
    yield name, flags
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def members(thing):
    if inspect.isfunction(thing):
        return list(inspect.signature(thing).parameters)
    return [name for name in {**inspect.get_annotations(thing), **vars(thing)} if name[0] != "_"]


def offered():
    groups = [
        *commands(typer.main.get_command(app), "duplex-sim"),
        *((f"--agent {a.name}", [option.name for option in a.options]) for a in list_agents() if a.built_in),
        *((f"duplex_sim.{name}", members(getattr(duplex_sim, name))) for name in duplex_sim.__all__),
    ]
    return [" ".join([f"{name}:", *(p for p in parts if p != "model_config")]) for name, parts in groups]


def test_the_surface_is_the_listed_one():
    """A word may be added to the list. None may leave it, and no argument may change its place."""
    assert offered() == LISTED.read_text(encoding="utf-8").splitlines()


def test_the_manual_names_all_that_the_root_exports():
    manual = MANUAL.read_text(encoding="utf-8")
    assert [name for name in duplex_sim.__all__ if f"`{name}" not in manual] == []


if __name__ == "__main__":
    LISTED.write_text("\n".join(offered()) + "\n", encoding="utf-8")
