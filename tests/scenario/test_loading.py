"""Scenario files as people type them: read as meant, or refused with the place and the cure."""

import pytest

from duplex_sim import InputError
from duplex_sim.scenario.load import load_scenario

HEAD = "cases:\n  - id: a\n    user:\n"


def steps(*lines):
    """A scenario whose first step is on line 4."""
    return HEAD + "".join(f"      - {line}\n" for line in lines)


def expecting(check):
    """A scenario whose check is on line 5."""
    return steps(f"say: Hello\n        expect: {check}")


def refusal(path):
    with pytest.raises(InputError) as caught:
        load_scenario(path)
    return str(caught.value)


@pytest.mark.parametrize("text", ["no", "911", "12:30", "007", "1e3", "1.50", "null", "2024-01-02", "Café"])
def test_text_stays_as_typed(scenario, text):
    (case,) = load_scenario(scenario(steps(f"say: {text}").replace("id: a", f"id: {text}"))).cases
    assert (case.id, case.steps[0].say) == (text, text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(tmp_path, encoding):
    (tmp_path / "s.yaml").write_text(steps("say: Café"), encoding=encoding, newline="\r\n")
    assert load_scenario(tmp_path / "s.yaml").cases[0].steps[0].say == "Café"
    (tmp_path / "s.yaml").write_text(steps("say: Café #4"), encoding=encoding, newline="\r\n")
    assert "s.yaml:4: cases[0].user[0].say: YAML drops" in refusal(tmp_path / "s.yaml")


def test_windows_paths_work_everywhere(scenario, tmp_path):
    (tmp_path / "my").mkdir()
    for name in ("new.wav", "bot.py", "voice.onnx"):
        (tmp_path / "my" / name).touch()
    text = "voice: my/voice.onnx\nagents: {a: 'my/bot.py:Bot'}\nconditions: noise:snr_db=5,file=my/new.wav\n"
    text += steps("play: my/new.wav")
    assert load_scenario(scenario(text.replace("/", "\\"))) == load_scenario(scenario(text))


def test_curly_quotes_around_a_value_are_quotes(scenario):
    typed = steps("say: <Hello>", "say: <Yes> or <no>", "pause: <1.5>").replace("id: a", "id: <a>")
    (case,) = load_scenario(scenario(typed.translate({ord("<"): 0x201C, ord(">"): 0x201D}))).cases
    assert (case.id, case.steps[0].say, case.steps[2].pause) == ("a", "Hello", 1.5)
    assert case.steps[1].say == "\u201cYes\u201d or \u201cno\u201d"


def test_a_condition_may_be_in_any_letter_case(scenario):
    (case,) = load_scenario(scenario("conditions: Noise:SNR_dB=5,kind=White\n" + steps("pause: 1"))).cases
    assert [str(condition) for condition in case.conditions] == ["noise:snr_db=5,kind=white"]


@pytest.mark.parametrize("typed", ["1.5", "1.5s", "1500ms", "1500 ms", "1.5 seconds"])
def test_a_pause_may_carry_its_unit(scenario, typed):
    assert load_scenario(scenario(steps(f"pause: {typed}"))).cases[0].steps[0].pause == 1.5


@pytest.mark.parametrize("typed", ["1100", "1100ms", "1.1 s", "1100.0"])
def test_a_threshold_may_carry_its_unit(scenario, typed):
    (case,) = load_scenario(scenario(expecting(f"{{Action: Take-Turn, within-ms: {typed}}}"))).cases
    assert [(check.action, check.within_ms) for check in case.checks] == [("take_turn", 1100)]


def test_a_merged_step_can_be_overridden(scenario):
    text = steps("&first {say: One, expect: listen}", "{<<: *first, say: Two}")
    (case,) = load_scenario(scenario(text)).cases
    assert [(step.say, step.expect[0].action) for step in case.steps] == [
        ("One", "listen"),
        ("Two", "listen"),
    ]


def test_the_first_merge_wins_and_null_removes_what_was_merged(scenario):
    text = steps("&a {say: One, expect: listen}", "&b {say: Two}", "{<<: [*a, *b], expect: null}")
    last = load_scenario(scenario(text)).cases[0].steps[-1]
    assert (last.say, last.expect) == ("One", [])


WRONG = [
    (steps("sya: Hello"), "4: cases[0].user[0].sya:", "Did you mean 'say'?"),
    (steps("wait: agent_start"), "4: cases[0].user[0].wait:", "Did you mean 'agent_starts'?"),
    (expecting("[listen, yeild]"), "5: cases[0].user[0].expect[1]:", "Did you mean 'yield'?"),
    (expecting("{action: yield, within: 1}"), "5: cases[0].user[0].expect.within:", "'within_ms'?"),
    (expecting("{action: listen, within_ms: 1}"), "5: cases[0].user[0].expect.within_ms:", "does not apply"),
    (expecting("listen, take_turn"), "5: cases[0].user[0].expect:", "[listen, take_turn]"),
    (steps("pause: 1,5"), "4: cases[0].user[0].pause:", "such as 0.5"),
    (steps("pause: -1"), "4: cases[0].user[0].pause:", "0 or more"),
    (steps("pause: nan"), "4: cases[0].user[0].pause:", "a number"),
    (steps("say: Hello", "expect: yield"), "5: cases[0].user[1]:", "without a dash"),
    (steps("say: Hello\n        pause: 1"), "5: cases[0].user[0].pause:", "Begin each with a dash"),
    (steps("say: Hello\n        say: Again"), "5: say:", "given twice"),
    (steps("pause: 1\n        expect: yield"), "5: cases[0].user[0].expect:", "needs the caller to speak"),
    (steps("say: 'Tis fine", "pause: 1", "pause: 2"), "4: not valid YAML", "quotes"),
    (steps("say: Note: this"), "4: not valid YAML", "quotes"),
    (steps("play: scenaro.yaml"), "4: cases[0].user[0].play:", "Did you mean 'scenario.yaml'?"),
    (steps("play: " + "x" * 400), "4: cases[0].user[0].play:", "x" * 400),
    (steps("pause: 1") + "---\n" + steps("pause: 1"), "5: ", "second document"),
    (steps("pause: 1") + "  - {id: a, user: [pause: 1]}", "5: cases[1].id:", "used twice"),
    ("voice: amy\n" + steps("say: Hello"), "1: voice:", "en_US-ljspeech-medium"),
    (steps("say: Hello") + "    voice: amy.onnx", "5: cases[0].voice:", "no file"),
    ("agents: {a: 'silent:x=1,x=2'}\n" + steps("pause: 1"), "1: agents.a:", "given twice"),
    ("agents: {a: 'bot.py:Bot'}\n" + steps("pause: 1"), "1: agents.a:", "no file"),
    ("agents: {reference: silent}\n" + steps("pause: 1"), "1: agents.reference:", "default agent"),
    ("conditions: telephone, noise:snr_db=5\n" + steps("pause: 1"), "1: conditions:", "its own list item"),
    (f"conditions: noise:snr_db=5,file={'x' * 400}\n" + steps("pause: 1"), "1: conditions:", "x" * 400),
    (steps("pause: 1:30"), "4: cases[0].user[0].pause:", "a plain number"),
    (steps("pause: 1", ""), "5: cases[0].user[1]:", "Remove its dash"),
    (steps("say:Hello"), "4: cases[0].user[0]:", "a space after the colon"),
    (expecting("yield\n        within_ms: 1"), "6: cases[0].user[0].within_ms:", "inside the expect"),
    (expecting("{action: listen, window_s: 1-2}"), "5: cases[0].user[0].expect.window_s:", "[2.0, 4.5]"),
    (steps(r'play: "C:\Users\a.wav"'), "4: ", "backslash"),
    ("My scenario\n\n" + steps("pause: 1"), "1: ", "title"),
    (f"```yaml\n{steps('pause: 1')}```", "1: ", "Markdown fence"),
    (HEAD + "\t- pause: 1", "4: ", "with a tab"),
    (HEAD + "\xa0" * 6 + "- pause: 1", "4: ", "no-break space"),
    (HEAD + "      \u2013 pause: 1", "4: ", "long dash"),
    (HEAD + "      -pause: 1", "4: ", "space after its dash"),
    (steps("say: \u201cNote: this\u201d"), "4: ", "curly quotes"),
    (steps("say: Café") + "\x1a", "5: ", "control character"),
    ("- id: a\n", "1: ", "`cases:`"),
    ("# nothing yet\n", " ", "empty"),
    # YAML itself would read each of these as something else, without a word.
    (steps("say: Room #4"), "4: cases[0].user[0].say:", "drops everything from the #"),
    (steps("say: Press the #key"), "4: cases[0].user[0].say:", "drops everything from the #"),
    (steps("say: Hello\n          expect yield"), "4: cases[0].user[0].say:", "would be spoken"),
    (expecting(""), "5: cases[0].user[0].expect:", "nothing would be checked"),
    ("limits:\n  min_ias:\n" + steps("pause: 1"), "2: limits.min_ias:", "nothing would be checked"),
    (steps("pause: 1.500ms"), "4: cases[0].user[0].pause:", "1200"),
    ("conditions: network:delay_ms=1.000\n" + steps("pause: 1"), "1: conditions:", "1200"),
    (steps(r'play: "clips\new.wav"'), "4: cases[0].user[0].play:", "backslash"),
    (steps("say: !important call me"), "4: ", "tag"),
    (steps("{say: Hello, there}"), "4: cases[0].user[0]:", "'there' has no value"),
    (expecting("{action: yield, within_ms: 1,200}"), "5: cases[0].user[0].expect:", "1200"),
    (expecting("{action: yield, within_ms: 1.000}"), "5: cases[0].user[0].expect.within_ms:", "1200"),
]


@pytest.mark.parametrize(("text", "place", "cure"), WRONG, ids=[cure[:30] for *_, cure in WRONG])
def test_a_fault_is_named_with_its_place_and_cure(scenario, text, place, cure):
    path = scenario(text)
    message = refusal(path)
    assert message.startswith(f"{path}:{place}")
    assert cure in message


def test_every_faulty_step_is_reported_at_once(scenario):
    lines = refusal(scenario(steps("sya: Hello", "pause: 1", "wait: 2"))).splitlines()
    assert [line.split(".yaml:")[1][0] for line in lines] == ["4", "6"]


def test_a_file_in_another_encoding_is_not_guessed_at(tmp_path):
    (tmp_path / "s.yaml").write_text(steps("say: Café noir"), encoding="cp1252")
    assert "s.yaml:4: not text" in refusal(tmp_path / "s.yaml")


def test_a_folder_is_one_scenario(scenario, tmp_path):
    scenario(steps("pause: 1").replace("id: a", "id: second"), "2.yml")
    scenario("agents: {mine: silent}\n" + steps("pause: 1"), "1.yaml")
    scenario("an editor's draft", ".1.yaml")
    assert [case.id for case in load_scenario(tmp_path).cases] == ["a", "second"]
    scenario("agents: {mine: babbler}\n" + steps("pause: 1").replace("id: a", "id: c"), "3.yaml")
    assert "3.yaml:1: agents.mine:" in refusal(tmp_path)


def test_an_agents_file_is_found_beside_the_scenario(scenario, tmp_path):
    (tmp_path / "bot.py").touch()
    loaded = load_scenario(scenario("agents: {mine: 'bot.py:Bot:url=ws://h:1'}\n" + steps("pause: 1")))
    assert loaded.agents == {"mine": f"{tmp_path.resolve() / 'bot.py'}:Bot:url=ws://h:1"}


def test_shipped_scenarios_are_found_by_name():
    assert [case.id for case in load_scenario("barge_in").cases] == ["barge_in"]
    assert "Did you mean 'barge_in'?" in refusal("bargein")
