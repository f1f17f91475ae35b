"""A run is one plan: what a second command into the same folder keeps, reuses and sets aside."""

import json
import shutil
from pathlib import Path

import pytest

import duplex_sim
from duplex_sim.recording import store
from duplex_sim.recording.run import Run
from duplex_sim.storage import file_digest

EXAMPLE = Path(__file__).parents[2] / "examples" / "pharmacy-run"
BOT = """
from pathlib import Path
from duplex_sim import Agent, Conversation

class Bot(Agent):
    supports_lockstep = True

    def open(self, line):
        if line.prompt in Path(__file__).with_name("broken").read_text():
            raise RuntimeError("down")
        return Conversation(line)
"""
CASES = "cases: [{id: a, prompt: A, user: [pause: 0.2]}, {id: b, prompt: B, user: [pause: 0.2]}]"


@pytest.fixture
def run(scenario, tmp_path):
    """`broken` names the prompts at which the agent now fails, which nothing in its spec or code shows."""
    path, bot = scenario(CASES), scenario(BOT, "bot.py")

    def run(broken="", agent=f"{bot}:Bot", **options):
        scenario(broken, "broken")
        return duplex_sim.run(path, agent, out=tmp_path / "run", **options)

    return run


def statuses(results):
    return {case.id: case.status for case in results.cases}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): file_digest(path) for path in files}


def interrupt_at(count):
    def progress(stage, done, total):
        if stage.startswith("Talking") and done == count:
            raise OSError("interrupted")

    return progress


def test_a_finished_run_is_set_aside_whole_and_recorded_afresh(run, tmp_path):
    run()
    before = contents(tmp_path / "run")
    (tmp_path / "run" / "mine.txt").write_text("not ours")
    second = run(broken="AB")
    assert (statuses(second), second.reused) == ({"a": "error", "b": "error"}, [])
    assert contents(tmp_path / "run/earlier/1") == before
    assert (tmp_path / "run/mine.txt").exists()
    assert statuses(duplex_sim.score(tmp_path / "run/earlier/1")) == {"a": "ok", "b": "ok"}


def test_a_narrower_run_is_never_pooled_with_the_one_before(run, tmp_path):
    run()
    run(broken="AB", only="a")
    assert statuses(duplex_sim.score(tmp_path / "run")) == {"a": "error"}


def test_a_second_run_that_is_killed_leaves_nothing_green(run, tmp_path):
    run()
    with pytest.raises(OSError, match="interrupted"):
        run(broken="AB", progress=interrupt_at(1))
    scored = duplex_sim.score(tmp_path / "run")
    assert (statuses(scored), scored.unrecorded) == ({"a": "error"}, 1)
    assert not any((tmp_path / "run" / name).exists() for name in ("results.json", "report.html"))


def test_an_interrupted_run_is_continued_and_every_output_says_so(run, tmp_path):
    with pytest.raises(OSError, match="interrupted"):
        run(progress=interrupt_at(1))
    results = run(broken="A")
    assert statuses(results) == {"a": "ok", "b": "ok"}
    said = f"1 of 2 recordings were reused. They were made at {results.cases[0].recorded_at}."
    assert said in results.notes
    assert said in duplex_sim.score(tmp_path / "run").notes
    assert said in (tmp_path / "run/summary.md").read_text()
    assert said in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(
    ("limit", "resume", "is_reused"),
    [({"max_cut_off": 0}, False, False), ({"max_cut_off": 0}, True, True), ({}, False, True)],
)
def test_a_servers_earlier_recordings_meet_a_limit_only_on_request(run, scenario, limit, resume, is_reused):
    server = scenario(f"{BOT}\n    url = 'ws://127.0.0.1'  # only marks it as a server's\n", "served.py")
    with pytest.raises(OSError, match="interrupted"):
        run(agent=f"{server}:Bot", limit=limit, progress=interrupt_at(1))
    results = run(broken="AB", agent=f"{server}:Bot", limit=limit, resume=resume)
    assert list(statuses(results).values()).count("ok") == is_reused


def test_an_edit_to_an_imported_module_ends_all_reuse(scenario, cli, tmp_path):
    scenario(f"import helper\n{BOT}", "bot.py"), scenario("", "broken")

    def reused(helper):
        scenario(helper, "helper.py")
        done = cli("run", scenario(CASES), "--agent", "bot.py:Bot", "--out", "run", "--resume", "--json")
        return [each["count"] for each in json.loads(done.stdout)["reused"]]

    assert [reused("x = 1"), reused("x = 1"), reused("x = 22")] == [[], [2], []]


def test_resuming_retries_errors_and_keeps_each_attempt(run, tmp_path):
    run(broken="B")
    run(broken="AB", resume=True)
    results = run(broken="A", resume=True)
    assert statuses(results) == {"a": "ok", "b": "ok"}
    assert [[each.status for each in case.attempts] for case in results.cases] == [[], ["error", "error"]]
    assert results.cases[1].notes == ["This is attempt 3. The earlier ones: error, error."]
    kept = sorted((tmp_path / "run/attempts").glob("*/*/*"))
    assert [store.load(folder).manifest.status for folder in kept] == ["error", "error"]


def test_running_until_it_passes_shows(run):
    run(broken="B")
    assert [each.status for each in run().cases[1].attempts] == ["error"]


def test_resuming_adds_an_agent_and_hides_no_earlier_error(run):
    run(broken="B")
    results = run(agent="silent", resume=True, only="a")
    assert [(case.agent[-3:], case.status) for case in results.cases] == [
        ("Bot", "ok"),
        ("Bot", "error"),
        ("ent", "ok"),
    ]


def test_resuming_never_mixes_two_lines_or_two_versions_of_an_agent(run, scenario, tmp_path):
    run()
    assert [case.id for case in run(resume=True, only="a", condition="telephone").cases] == ["a"]
    run(resume=True)
    scenario(f"{BOT}\n# edited", "bot.py")
    assert [case.id for case in run(resume=True, only="a").cases] == ["a"]
    assert len(Run.open(tmp_path / "run").earlier_runs()) == 3


def test_a_folder_with_other_results_is_left_alone(run, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/results.json").write_text("{}")
    with pytest.raises(duplex_sim.InputError, match="Choose another --out"):
        run()


def test_an_agent_s_file_is_executed_once(scenario, tmp_path):
    bot = scenario(f"open(__file__ + '.log', 'a').write('x')\n{BOT}\nclass Other(Bot): ...", "bot.py")
    scenario("", "broken")
    duplex_sim.run(scenario(CASES), [f"{bot}:Bot", f"{bot}:Other"], out=tmp_path / "run")
    assert (tmp_path / "bot.py.log").read_text() == "x"


def test_a_run_of_format_1_opens_whole_and_stays_as_it_is(tmp_path, scenario):
    old = shutil.copytree(EXAMPLE, tmp_path / "run")
    before = contents(old)
    (recording,) = map(store.load, Run.open(old).recorded())
    stored = json.loads((recording.folder / "manifest.json").read_text())
    assert stored.pop("format") == 1
    migrated = recording.manifest.model_dump(mode="json", exclude_none=True)
    assert {name: migrated[name] for name in stored} == stored
    assert (migrated["format"], migrated["source"]) == (3, "script")
    assert Run.open(old).plan.limits.min_ias == 100

    duplex_sim.run(scenario(CASES, "pharmacy.yaml"), "silent", out=old)
    assert contents(old / "earlier/1") == before
