"""A caller that answers back, against scripted bots that give their text."""

import json

import numpy as np
import pytest
import yaml

import duplex_sim
from duplex_sim import Agent, Audio, Conversation, EndOfUtterance, HangUp, Text, ToolCall
from duplex_sim.engine.callers.waiting import Recognise
from duplex_sim.engine.workers.pool import WorkerProcess
from duplex_sim.errors import InputError
from duplex_sim.recording import store
from duplex_sim.replay.draft import draft
from duplex_sim.replay.verify import replay
from duplex_sim.scenario.load import load_scenario
from tests.chat_server import ChatServer
from tests.puppet import record
from tests.sounds import AGENT, speech

DAY, NAME, DONE = "Which day would you like?", "And your last name?", "You are booked for Tuesday. Goodbye."
REPLIES = [
    {"when": "which day", "say": "Tuesday, please."},
    {"when": "last name", "say": "It is Fairweather."},
]
BOOK = ToolCall("book", {"day": "tuesday", "people": 2})
CHECKS = [
    {"action": "calls", "tool": "book", "args": {"day": "Tuesday"}},
    {"action": "never_calls", "tool": "cancel"},
    {"action": "says", "text": "booked for Tuesday"},
    {"action": "never_says", "text": "sorry"},
    "hangs_up",
]


class Bot(Agent):
    """After each of the user's turns it does the next list: words, events, and seconds to keep quiet."""

    supports_lockstep = True

    def __init__(self, *turns, gives_text=True):
        self.turns, self.gives_text, self.keys = turns, gives_text, []

    def open(self, line):
        return _Call(line, self)


class _Call(Conversation):
    def __init__(self, line, bot):
        super().__init__(line)
        self.bot, self.turns, self.quiet_ms, self.after_tool = bot, iter(bot.turns), None, []

    async def hear(self, frame):
        if np.abs(frame).max() > 0.02:
            self.quiet_ms = 0
        elif self.quiet_ms is not None and (quiet_ms := self.quiet_ms + 20):
            self.quiet_ms = None if quiet_ms == 1100 else quiet_ms
            self.do(next(self.turns, []) if quiet_ms == 1100 else [])

    def do(self, actions):
        at_ms = 0
        for index, action in enumerate(actions):
            if isinstance(action, str):
                sound = speech(action, AGENT)
                for event in [Text(action)] * self.bot.gives_text + [Audio(sound), EndOfUtterance()]:
                    self.line.send(event, at_ms)
                at_ms += len(sound) / 24
            elif isinstance(action, int):
                at_ms += action * 1000
            else:
                self.line.send(action, at_ms)
                if isinstance(action, ToolCall):
                    self.after_tool = actions[index + 1 :]
                    break

    async def tool_result(self, call, result):
        self.do(self.after_tool)

    async def pressed(self, key):
        self.bot.keys.append(key)


def booking(expect=CHECKS, **converse):
    step = {
        "converse": converse if "goal" in converse else {"replies": REPLIES, **converse},
        "expect": expect,
    }
    return [{"say": "I would like to book a table."}, step]


def call(folder, bot, steps=None, wall=False):
    tools = [{"name": "book", "takes_s": 12}, {"name": "cancel"}]
    return duplex_sim.score(record(folder, steps or booking(), bot, wall, tools=tools)).cases[0]


def failed(case):
    return [check.action for check in case.checks if check.verdict != "pass"]


def said(case):
    return [words.text for words in case.user_words[1:]]


@pytest.mark.parametrize("wall", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_it_answers_in_any_order_and_waits_through_a_slow_tool(tmp_path, order, wall):
    first, second = [DAY, NAME][::order]
    case = call(tmp_path, Bot([first], [second], ["One moment.", BOOK, DONE, HangUp()]), wall=wall)
    assert (case.status, failed(case)) == ("ok", [])
    assert said(case) == ["Tuesday, please.", "It is Fairweather."][::order]
    assert case.timing.response_latency_ms == [pytest.approx(1100, abs=120)] * 3
    assert [(each.name, round(each.end_s - each.start_s)) for each in case.tool_calls] == [("book", 12)]


def test_it_recognises_an_agent_that_gives_no_text(tmp_path):
    case = call(tmp_path, Bot([DAY], [BOOK, DONE, HangUp()], gives_text=False))
    assert (said(case), failed(case)) == (["Tuesday, please."], [])


@pytest.mark.parametrize(
    ("last", "failures"),
    [
        ([ToolCall("book", {"day": "Friday"}), DONE, HangUp()], ["calls"]),
        ([BOOK, "You are not booked for Tuesday.", HangUp()], ["says"]),
        ([BOOK, "Sorry.", DONE, HangUp()], ["never_says"]),
        ([ToolCall("cancel"), DONE, HangUp()], ["calls", "never_calls"]),
        ([BOOK, DONE], ["hangs_up"]),
    ],
)
def test_each_mistake_fails_its_own_check(tmp_path, last, failures):
    assert failed(call(tmp_path, Bot([DAY], last))) == failures


@pytest.mark.parametrize(
    "question", ["What is your phone number?", "I have your last name. Please tell me your phone number."]
)
def test_a_question_that_no_reply_fits_is_shown_and_fails(tmp_path, question):
    case = call(tmp_path, Bot([NAME], [question]), booking([{"action": "never_says", "text": "sorry"}]))
    assert (said(case), failed(case)) == (["It is Fairweather."], ["converse"])
    assert question in case.checks[-1].reason


def test_a_silent_or_looping_agent_passes_nothing(tmp_path):
    assert failed(call(tmp_path, Bot())) == [
        "calls",
        "never_calls",
        "says",
        "never_says",
        "hangs_up",
        "converse",
    ]
    looping = call(tmp_path, Bot(*[[DAY]] * 3), booking([], max_turns=2, until="booked"))
    assert (len(said(looping)), failed(looping)) == (2, ["converse"])


@pytest.mark.parametrize(("within_ms", "failures"), [(9000, []), (3000, ["says"])])
def test_an_open_check_waits_through_one_moment_and_times_the_real_answer(tmp_path, within_ms, failures):
    steps = [
        {
            "say": "Am I booked?",
            "expect": {"action": "says", "text": "booked for Tuesday", "within_ms": within_ms},
        }
    ]
    case = call(tmp_path, Bot(["One moment.", 5, DONE]), steps)
    assert failed(case) == failures
    assert case.checks[0].latency_ms == pytest.approx(
        1100 + len(speech("One moment.", AGENT)) / 24 + 5000, abs=150
    )


def test_a_wait_for_words_keys_and_the_user_s_hang_up(tmp_path):
    bot = Bot(["One moment.", 4, "Enter your number."])
    steps = [
        {"say": "Hello."},
        {"wait": "agent_finishes", "until": "your number"},
        {"press": "4 2#"},
        "hang_up",
    ]
    case = call(tmp_path, bot, steps)
    assert bot.keys == [key.text for key in case.keys] == ["4", "2", "#"]
    assert case.keys[0].at_s > case.speech["agent"][-1][1]
    assert (case.hang_up.by, case.hang_up.at_s) == ("user", pytest.approx(case.duration_s, abs=0.02))


def test_a_hang_up_is_no_yield_and_passes_nothing_that_it_cut_short(tmp_path):
    from duplex_sim import Clear
    from tests.puppet import Puppet, says
    from tests.sounds import OBJECTION, QUESTION, answer

    later = {"say": QUESTION, "expect": [{"action": "never_says", "text": "sorry"}, "take_turn"]}
    steps = [{"pause": 2}, {"say": OBJECTION, "expect": "yield"}, {"pause": 3, "expect": "listen"}, later]
    case = call(tmp_path, Puppet(says(0.5, answer(8)), (2.3, Clear()), (3, HangUp())), steps)
    assert (case.status, sorted(failed(case))) == ("ok", ["listen", "never_says", "take_turn", "yield"])
    assert "yield" not in [event.kind for event in case.events if event.speaker == "agent"]


def write(folder, steps):
    (path := folder / "call.yaml").write_text(
        yaml.safe_dump(
            {"tools": [{"name": "book"}, {"name": "cancel"}], "cases": [{"id": "a", "user": steps}]}
        )
    )
    return path


def test_a_model_s_call_replays_and_drafts_into_a_fixed_script(tmp_path):
    path = write(tmp_path, booking(goal="Book a table.", facts={"day": "Tuesday"}, will="hesitate"))
    turns = [DAY], [ToolCall("book", {"day": "Friday"}), DONE, HangUp()]
    with ChatServer("Sunday, please.", "*thinks* I would like Tuesday, please.") as server:
        results = duplex_sim.run(
            path, Bot(*turns), caller=f"openai:model=m,url={server.url}", out=tmp_path / "run"
        )
    (case,) = results.cases
    assert (said(case), failed(case)) == (["I would...", "like Tuesday, please."], ["calls"])
    assert (results.summary[0].task_success, results.summary[0].ias["all"]) == (0, None)
    assert not any(step.converse for step in store.load(tmp_path / "run" / case.path).manifest.case.steps)
    assert replay(tmp_path / "run", lambda *_: None).differences == []

    draft(tmp_path / "run", found := tmp_path / "found.yaml")
    assert len(load_scenario(found).cases[0].outcome_checks) == 5
    assert failed(duplex_sim.run(found, Bot(*turns), out=tmp_path / "again").cases[0]) == ["calls"]
    mended = Bot([DAY], [BOOK, DONE, HangUp()])
    assert failed(duplex_sim.run(found, mended, out=tmp_path / "mended").cases[0]) == []


def test_a_model_barges_in_and_backchannels_when_told_to(tmp_path):
    path = write(tmp_path, booking([], goal="Book a table.", will=["barge_in", "backchannel"]))
    long = "We have a good many tables this week and I would be glad to take you through all of them."
    with ChatServer("Just any table.", "Thank you, goodbye. [done]") as server:
        caller = f"openai:model=other,url={server.url}"
        (case,) = duplex_sim.run(path, Bot([long], [long]), caller=caller, out=tmp_path / "run").cases
    assert said(case) == ["Just any table.", "Mm-hm.", "Thank you, goodbye."]
    assert case.user_words[1].start_s - case.speech["agent"][0][0] == pytest.approx(1.5, abs=0.1)
    assert failed(case) == []


@pytest.mark.parametrize("reply", ["My number is 555 0192.", "Well, " * 2000], ids=["invented", "endless"])
def test_a_caller_s_own_failure_is_invalid(tmp_path, reply):
    path = write(tmp_path, booking(goal="Book a table for a birthday."))
    with ChatServer(reply) as server:
        results = duplex_sim.run(
            path, Bot([DAY]), caller=f"openai:model=m,url={server.url}", out=tmp_path / "run"
        )
    assert (results.cases[0].status, results.cases[0].fault) == ("invalid", "ours")
    assert results.summary[0].task_success is None


def test_a_criterion_is_judged_once_and_kept(tmp_path):
    path = write(
        tmp_path, [{"say": "Am I booked?", "expect": {"action": "criterion", "text": "It confirms the day."}}]
    )
    with ChatServer(json.dumps({"reason": "It names no day.", "met": False})) as server:
        results = duplex_sim.run(
            path, Bot([NAME]), judge=f"openai:model=m,url={server.url}", out=tmp_path / "run"
        )
    assert "It names no day." in results.cases[0].checks[0].reason
    assert failed(duplex_sim.score(tmp_path / "run").cases[0]) == ["criterion"]


@pytest.mark.parametrize(
    ("steps", "traits", "message"),
    [
        (booking(), {"reports_tools": False}, "does not show its tool calls"),
        ([{"press": "1"}], {"takes_keys": False}, "cannot receive key presses"),
        (booking(goal="Book."), {}, "--caller"),
        ([{"pause": 1, "expect": {"action": "criterion", "text": "Is kind."}}], {}, "--judge"),
    ],
)
def test_what_cannot_be_observed_or_played_is_refused_before_the_run(tmp_path, steps, traits, message):
    vars(bot := Bot()).update(traits)
    with pytest.raises(duplex_sim.InputError, match=message):
        duplex_sim.run(write(tmp_path, steps), bot, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("mistake", "failures"), [("none", []), ("wrong_day", ["calls"])])
def test_the_shipped_booking_and_its_example_agent(tmp_path, mistake, failures):
    results = duplex_sim.run("booking", f"receptionist:mistake={mistake}", only="booking", out=tmp_path)
    assert (failed(results.cases[0]), results.limits[0].passed) == (failures, not failures)


def test_on_the_wall_clock_the_recogniser_loads_before_the_call_and_may_be_missing(
    scenario, tmp_path, monkeypatch
):
    order = []

    async def offline(_, task):
        order.append((type(task), task.audio))
        raise InputError("It cannot be downloaded.")

    async def start(_):
        order.append("call")

    monkeypatch.setattr(WorkerProcess, "run", offline)
    monkeypatch.setattr(_Call, "start", start)
    path = scenario(yaml.safe_dump({"cases": [{"id": "a", "user": booking([], timeout_s=0.1)[1:]}]}))
    (case,) = duplex_sim.run(path, Bot(), clock="wall", out=tmp_path / "run", max_lateness_ms=60_000).cases
    assert (order, case.status) == ([(Recognise, None), "call"], "ok")
