"""Whatever a command is aimed at, and however the path is spelt, the user's files stay as they were."""

import contextlib
import io
import itertools
import shutil
import sys
from pathlib import Path

import pytest
import typer

from duplex_sim import cli
from duplex_sim.cli import common
from duplex_sim.live import microphone
from tests.live.fake import FakeCard
from tests.recording.test_runs import contents

STORED = Path(__file__).parents[1] / "recording" / "earlier_formats" / "2"
RESPONDER = """
from duplex_sim import Responder, Response

class Brief(Responder):
    takes = ("audio", "instruction", "text_alone", "system")

    async def respond(self, request):
        return Response(text="Yes.")
"""
# Files of the user's that bear our names. The first list gets a folder refused at once, so
# the second is also tried alone.
TAKEN = ["results.json", "run.json", "report.html", "summary.md", "calls.csv", "results.csv"]
TAKEN += ["comparison.csv", "close.jsonl"]
SHARED = ["conditions.svg", "noise-cafe.flac", "noise-0123456789abcdef.flac", "manifest.json", "call.json"]
SHARED += ["attempts/1.txt", "earlier/1/results.json", "replaced/a.txt", "scored/a.txt", "x-clips/1-01.flac"]
SHARED += ["junit.xml", "x.yaml", "x.md", "x.tex", "y-turns.csv"]

BENCH = "bench speech-ifeval run --agent ../bot.py:Brief --text-only --limit 1"
FOLDER_OPTIONS = [
    "run ../quiet.yaml --agent silent --out",
    "score ../calls --out",
    "score ../calls --export",
    "score ../run --export",
    "compare ../run ../run --export",
    "replay ../run --agent silent --out",
    "live --agent silent --duration 1 --out",
    f"{BENCH} --out",
]
FILE_OPTIONS = [
    "run ../quiet.yaml --agent silent --out ../new --junit",
    "score ../run --junit",
    "score ../run --export",
    "compare ../run ../run --export",
    "score ../calls --export",
    "draft ../calls/a.ogg --out",
    f"{BENCH} --out ../new --report",
]


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command in this process, from the folder `mine`, and returns its exit code."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "quiet.yaml").write_text("cases: [{id: a, user: [pause: 0.2]}]")
    (tmp_path / "bot.py").write_text(RESPONDER)
    (tmp_path / "mine" / "sub").mkdir(parents=True)
    (tmp_path / "link").symlink_to("mine")
    monkeypatch.chdir(tmp_path / "mine")
    monkeypatch.setattr(common, "_results_stream", io.StringIO)
    monkeypatch.setattr(microphone, "PortAudioDevice", lambda *devices: FakeCard([]))

    def command(line, *paths):
        monkeypatch.setattr(sys, "argv", ["duplex-sim", *line.split(), *paths])
        for name in ("registered_commands", "registered_groups"):  # `main` narrows these to one command
            setattr(cli.app, name, list(everything[name]))
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code

    everything = {name: getattr(cli.app, name) for name in ("registered_commands", "registered_groups")}
    for name, value in everything.items():
        monkeypatch.setattr(cli.app, name, value)
    return command


@contextlib.contextmanager
def users_files(names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'{{"mine": "{path}"}}')
    before = contents(Path())
    yield
    assert before.items() <= contents(Path()).items()


@pytest.mark.parametrize("line", FOLDER_OPTIONS)
def test_a_folder_with_our_names_taken_is_refused(command, line):
    with users_files(TAKEN + SHARED):
        for path in (".", "./", "sub/..", "../link", "../link/", "../mine/"):
            assert command(line, path) == common.BAD_INPUT


@pytest.mark.parametrize("line", FOLDER_OPTIONS)
def test_a_folder_that_is_shared_with_the_user_can_be_written_again(command, line):
    names = [name for name in SHARED if not ("calls --out" in line and name.startswith("noise"))]
    with users_files(names):
        assert {command(line, path) for path in (".", "../link/", "sub/..")} <= {0, common.GATE_FAILED}


@pytest.mark.parametrize("line", FILE_OPTIONS)
def test_a_file_of_the_users_is_refused(command, line):
    with users_files(TAKEN + SHARED):
        for name in ("junit.xml", "x.yaml", "x.md", "calls.csv", "report.html"):
            Path("sub", name).symlink_to(Path("..", name))
            for path in (name, f"../link/{name}", f"sub/{name}"):
                assert command(line, path) == common.BAD_INPUT
        assert not Path("../new").exists(), "it was refused only after the work"


def test_a_file_beside_the_one_that_was_named_is_safe_too(command):
    with users_files(SHARED):
        assert command("score ../calls --export y.csv") == common.BAD_INPUT
        Path("x.yaml").rename("kept")
        assert command("draft ../calls/a.ogg --out x.yaml") == common.BAD_INPUT
        Path("kept").rename("x.yaml")


@pytest.mark.parametrize("line", ["score", "report", "replay", "draft --out ../d.yaml", "compare ../run"])
def test_any_spelling_of_a_folder_is_read_without_a_traceback(command, line):
    with users_files(["manifest.json", "run.json"]):
        assert {command(line, path) for path in (".", "..", "./", "sub/..", "../link/")} <= {0, 2, 3}


def test_every_output_option_is_tried_here_or_shares_the_code_of_one_that_is():
    def options(command, words):
        for name, inner in getattr(command, "commands", {}).items():
            yield from options(inner, [*words, name])
        names = itertools.chain(*(parameter.opts for parameter in command.params))
        yield from (
            (words[0], name) for name in names if name in ("--out", "--export", "--junit", "--report")
        )

    tried = {(line.split()[0], line.split()[-1]) for line in FOLDER_OPTIONS + FILE_OPTIONS}
    tried.add(("bench", "--export"))  # tests/benchmarks/test_safety.py tries it on every benchmark
    assert set(options(typer.main.get_command(cli.app), [])) <= tried
