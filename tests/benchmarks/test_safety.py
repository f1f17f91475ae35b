"""No benchmark command changes a file of the user's, writes into its input, or ignores an option."""

import itertools
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.main import get_command

from duplex_sim.benchmarks.full_duplex_bench.running import write_samples
from duplex_sim.benchmarks.items import spoken
from duplex_sim.cli import bench, common
from duplex_sim.errors import InputError
from tests.benchmarks.helpers import write_jsonl
from tests.chat_server import ChatServer

AGENT = """
import duplex_sim
class Echo(duplex_sim.Responder):
    takes = ["audio", "instruction", "history"]
    async def respond(self, request):
        return duplex_sim.Response("ROME")
"""
RUN = "run --agent ../echo.py:Echo --limit 1 --data ../in"
# Each command, and the options through which it writes.
COMMANDS = {
    "full-duplex-bench run --agent reference --data ../in/fdb/pause": ["--out", "--report"],
    f"speech-ifeval {RUN}/ifeval": ["--out", "--report"],
    f"vocalbench {RUN}/vocal": ["--out", "--report"],
    f"flm-audio {RUN}/flm --part chat": ["--out", "--report"],
    "styleinstructcaps run --agent ../echo.py:Echo --limit 1 --set meta": ["--out", "--report"],
    "full-duplex-bench score ../in/fdb/pause --recogniser ./absent": ["--report", "--export"],
    "tau-voice score ../in/calls": ["--report", "--export"],
    "speech-ifeval score ../in/ifeval": ["--report", "--export"],
    "vocalbench score ../in/vocal/model --data ../in/vocal": ["--report", "--export"],
    "flm-audio score ../in/flm/pairs.jsonl --part chat": ["--report", "--export"],
    "styleinstructcaps score ../in/captions.json": ["--report", "--export"],
    "flm-audio sheet ../in/calls": ["--out"],
    "styleinstructcaps plot ../in/captions.json --embedder ./absent": ["--out"],
}
# Every name that a benchmark writes.
NAMES = """results.json report.html run.json responses.jsonl closed_ended_questions.jsonl unanswered.jsonl
json/knowledge.json wav/a.wav outputs/pause/1/output.wav StyleInstructCaps-MetaSet.json tsne-all-speakers.png
ratings.csv leaderboard.csv""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("in")
    write_samples(root / "fdb")
    shutil.copy(spoken("Hello."), root / "fdb/pause/1/output.wav")
    rule = {"instruction_id_list": ["change_case:english_capital"], "kwargs": [{}], "response": "A"}
    asked = {"audio_filepath": "a.wav", "instruction": "Shout.", **rule}
    write_jsonl(root / "ifeval/closed_ended_questions.jsonl", [asked])
    question = {"Qid": "knowledge-0", "Question": "Where?", "Answer": "Rome", "Audio": "a.wav"}
    write_jsonl(root / "vocal/knowledge.json", [question])
    write_jsonl(root / "vocal/model/json/knowledge.json", [{"Qid": "knowledge-0", "Response": "Rome"}])
    chat = {"id": 1, "question": "Where?", "reference": "Rome"}
    write_jsonl(root / "flm/chat.jsonl", [{**chat, "audio": "a.wav"}])
    write_jsonl(root / "flm/pairs.jsonl", [{**chat, "hypothesis": "Rome"}])
    captions = {"holistic_creative_synthesis": {"generated_caption": "Calm."}}
    record = {"wav_path": "a.wav", "generated_captions": captions, "speakerid": 1}
    (root / "captions.json").write_text(json.dumps([record]))
    for folder in ("ifeval/audios", "vocal", "flm", "calls"):
        (root / folder).mkdir(exist_ok=True)
        shutil.copy(spoken("Hello."), root / folder / "a.wav")
    speech, rate = soundfile.read(spoken("Hello."))
    soundfile.write(
        root / "calls/a.wav", np.stack([np.r_[speech, 0 * speech], np.r_[0 * speech, speech]], 1), rate
    )
    return root


@pytest.fixture
def call(inputs, tmp_path, monkeypatch):
    """Runs a command in this process, from the folder `here`. Returns its refusal, if any."""
    shutil.copytree(inputs, tmp_path / "in")
    (tmp_path / "echo.py").write_text(AGENT)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setattr(common, "_results_stream", lambda: sys.stdout)
    command = get_command(bench.app)

    def run(line, *more):
        try:
            command.main([*line.split(), *map(str, more)], standalone_mode=False)
        except InputError as refusal:
            return str(refusal)

    return run


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_every_command_and_output_option_is_listed():
    listed = {tuple(line.split()[:2]): {*options} for line, options in COMMANDS.items()}
    assert listed == {
        (benchmark, name): {flag for p in command.params for flag in p.opts}
        & {"--out", "--report", "--export"}
        for benchmark, group in get_command(bench.app).commands.items()
        for name, command in group.commands.items()
    }


@pytest.mark.parametrize("line", COMMANDS)
def test_no_output_option_changes_a_users_file_or_an_input_folder(call, tmp_path, line):
    for number, name in enumerate(NAMES):
        for folder in (tmp_path / "all", tmp_path / f"only-{number}"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f"the user's {name}")
    (tmp_path / "link").symlink_to(tmp_path / "all")
    (tmp_path / "linked.html").symlink_to(tmp_path / "all/report.html")
    given = [Path(word) for word in line.split() if word.startswith("../in") and Path(word).is_dir()]
    targets = ["../all", "../all/", "../link", "../all/json/..", "../linked.html", "../all/ratings.csv"]
    targets += [
        place
        for folder in given
        for place in (folder, folder / "new", f"../link/../in/{folder.relative_to('../in')}/x")
    ]
    singles = [f"../only-{number}" for number in range(len(NAMES))]
    before, inputs = contents(tmp_path), contents(tmp_path / "in")
    for option, target in [*itertools.product(COMMANDS[line], targets), *(("--out", s) for s in singles)]:
        if option in COMMANDS[line]:
            call(line, option, target)
            assert contents(tmp_path / "in") == inputs, (option, target)
    # The command does work when its outputs are free, also a second time, and still leaves its input alone.
    for option in COMMANDS[line] * (1 if " sheet " in line or " plot " in line else 2):
        assert call(line, option, f"free{option}") is None or " plot " in line  # It has no embedder here.
    assert contents(tmp_path).items() >= before.items()
    assert contents(tmp_path / "in") == inputs


def test_a_file_that_the_user_adds_to_a_run_stays(call):
    line = f"speech-ifeval {RUN}/ifeval --out run"
    assert call(line) is None
    Path("run/unanswered.jsonl").write_text("mine")
    for more in ([], ["--resume"]):
        assert "unanswered.jsonl" in call(line, *more)
    assert Path("run/unanswered.jsonl").read_text() == "mine"


@pytest.mark.parametrize(
    ("start", "option"),
    [
        ("full-duplex-bench run", "--judge JUDGE"),
        ("full-duplex-bench run", "--resume"),
        ("full-duplex-bench score", "--distribution ../human.json"),
        ("speech-ifeval run", "--judge JUDGE"),
        ("speech-ifeval score", "--judge JUDGE"),
        ("vocalbench run", "--mos-model m"),
        ("vocalbench run", "--emotion-model m"),
        ("vocalbench score", "--judge JUDGE"),
        ("flm-audio run", "--speaker-model m"),
        ("flm-audio run", "--recogniser m"),
        ("flm-audio score", "--recogniser m"),
        ("styleinstructcaps run", "--embedder m"),
        ("styleinstructcaps run", "--audio somewhere"),
        ("styleinstructcaps score", "--embedder m"),
    ],
)
def test_an_option_that_cannot_apply_is_refused_before_any_work(call, tmp_path, start, option):
    (tmp_path / "human.json").write_text('{"1": [1]}')
    [line] = [line for line in COMMANDS if line.startswith(start)]
    with ChatServer("unused") as server:
        refusal = call(f"{line} {option}".replace("JUDGE", f"openai:url={server.url}"))
    assert not server.requests
    assert refusal.startswith(f"{option.split()[0]} does not apply here")
    assert not list(Path().iterdir())
