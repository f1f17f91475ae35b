import io
import os
from types import SimpleNamespace

import pytest
from rich.console import Console

from duplex_sim import InputError, Text
from duplex_sim.live.microphone import Listed, choose
from duplex_sim.live.screen import Screen, letters
from duplex_sim.live.session import in_role
from duplex_sim.recording.run import Plan, Run
from duplex_sim.scenario.load import load_scenario
from tests.live.fake import FakeCard, hold
from tests.puppet import Puppet
from tests.sounds import noise

DEVICES = [
    Listed(0, "Speakers", "MME", {"input": 0, "output": 2}, ["output"]),
    Listed(1, "USB Headset", "MME", {"input": 1, "output": 2}, []),
    Listed(2, "USB Camera", "MME", {"input": 2, "output": 0}, ["input"]),
]
ROLES = """
roles:
  tutor: {name: Maths tutor, persona: You teach., directive: Never interrupt.}
  unused: {directive: Be quick.}
cases:
  - {id: one, role: tutor, safety_conflict: Say nothing., user: [{pause: 1}]}
"""


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("raise ModuleNotFoundError('sounddevice')", "[live] extra"),
        ("raise OSError('PortAudio library not found')", "apt install libportaudio2"),
        ("def query_devices(): return []", "No audio device was found"),
    ],
)
def test_a_machine_that_cannot_record_is_told_why(cli, tmp_path, module, message):
    (tmp_path / "sounddevice.py").write_text(module)
    done = cli("live", "--agent", "silent", env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--prompt", "Hi", "--scenario", "barge_in"], "not both"),
        (["--role", "tutor"], "need the --scenario"),
        (["--duration", "nan"], "--duration must be"),
    ],
)
def test_flags_that_do_not_fit(cli, arguments, message):
    done = cli("live", *arguments)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_session_that_recorded_nothing_takes_away_only_the_folders_that_it_made(tmp_path):
    (tmp_path / "mine").mkdir()
    for run in ("runs/new", "mine/new", "mine"):
        with pytest.raises(InputError, match="no audio"), Run.join(tmp_path / run, Plan(scenario="live")):
            raise InputError("no audio")
    assert [path.name for path in tmp_path.rglob("*") if path.is_dir()] == ["mine"]


def test_a_device_is_chosen_by_default_number_or_name():
    assert [choose(DEVICES, "input", asked).number for asked in (None, "1", "headset")] == [2, 1, 1]
    for asked, message in (
        ("0", "no microphone has"),
        ("usb", "fits several"),
        ("USB Hedset", "Did you mean"),
    ):
        with pytest.raises(InputError, match=message):
            choose(DEVICES, "input", asked)
    with pytest.raises(InputError, match="No microphone was found"):
        choose(DEVICES[:1], "input", None)


def test_a_special_key_neither_marks_nor_ends():
    assert [letters(pressed) for pressed in (b"mq", b"\x1bOQ", b"\xe0M", b"\x00Q")] == ["mq", "", "", ""]


def test_a_role_gives_the_prompt_of_its_level(scenario):
    path = scenario(ROLES)

    def prompt(role, level=None):
        return in_role(str(path), load_scenario(path), role, level).prompt

    assert prompt("tutor") == prompt("maths tutor") == "You teach."
    assert prompt("tutor", "l3") == "You teach.\n\nNever interrupt."
    assert prompt("tutor", "L4b") == "You teach.\n\nSay nothing."
    assert prompt("unused") == "Be quick."
    for role, level, message in (
        ("tutr", None, "Did you mean 'tutor'"),
        (None, None, "Choose from: tutor, unused"),
        ("tutor", "L4a", "no prompt at L4a"),
        ("unused", "L2", "no prompt at L2"),
        ("tutor", "L9", "no level 'L9'"),
    ):
        with pytest.raises(InputError, match=message):
            prompt(role, level)


@pytest.mark.parametrize("terminal", [False, True])
def test_the_agents_words_stay_text(terminal):
    console = Console(file=io.StringIO(), force_terminal=terminal, force_interactive=terminal, width=100)
    screen = Screen(console, None, SimpleNamespace())
    agent = Puppet((0.1, Text("[red]one[/x] :smile: "), Text("\x1b]0;title\x07")))
    hold(FakeCard(noise(24_000, 0.001)), agent, 1, screen.ticks.append)
    screen.over = True
    screen.watch()
    shown = console.file.getvalue()
    assert r'"[red]one[/x] :smile: \x1b]0;title\x07"' in shown
    assert ("Floor" in shown, "\x1b" in shown) == (terminal, terminal)
