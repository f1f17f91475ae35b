"""Checks on tools and on the end of the call, and the scenarios that ask for them."""

import pytest

import duplex_sim
from duplex_sim import HangUp, InputError, ToolCall, Transfer
from duplex_sim.agents.interface import ToolFinished
from duplex_sim.checks.check import OutcomeCheck
from duplex_sim.checks.evidence import CalledTool, CallEvidence
from duplex_sim.floor.spans import Span
from duplex_sim.scenario.load import load_rules, load_scenario
from tests.puppet import Puppet, record, says
from tests.sounds import QUESTION, answer


def outcome(calls=(), ended_at=None, transferred_to=None, **fields):
    check = OutcomeCheck(**fields)
    found = check.kind.strict(
        CallEvidence(check, Span(0, 100), (), [Span(1, 9)], list, calls, ended_at, transferred_to)
    )
    return "unscored" if found.unscored else found.outcome


def call(result=None, **arguments):
    return CalledTool(5, "book", arguments, result, has_returned=True)


@pytest.mark.parametrize(
    ("wanted", "given", "equal"),
    [
        *((100, given, True) for given in (100.0, "100.00", " 100 ", "$100")),
        ("1,200.50", 1200.5, True),
        (0.1, ".10", True),
        ("Tuesday", "tuesday", True),
        (100, "100.01", False),
        ("01234", 1234, False),
        (True, 1, False),
        (4111111111111111111, "4111111111111111112", False),
    ],
)
def test_numbers_compare_by_value(wanted, given, equal):
    asked = {"tool": "book", "args": {"n": wanted}}
    assert (outcome([call(n=given)], action="calls", **asked) == "pass") is equal
    assert (outcome([call(n=given)], action="never_calls", **asked) == "fail") is equal


@pytest.mark.parametrize(
    "error",
    [
        *({"error": "Full."}, {"ok": False}, {"success": "false"}, {"status": "failed"}, {"status": 503}),
        *('{"error": "Full."}', "Error: the diary is down", "An internal error occurred", "Booking failed"),
        {"result": {"isError": True}},
        "The function `book` failed and returned no result.",  # as Pipecat reports an exception
        {"message": "Could not reach the diary."},
        *({"status": "REJECTED"}, {"data": {"success": False}}, [{"errorCode": "NO_SLOT"}]),
        *(
            {"booked": False, "reason": "taken"},
            {"ok": True, "is_booked": False},
            "Sorry, that slot is taken.",
        ),
    ],
)
def test_a_call_that_failed_does_not_count(error):
    assert outcome([call(error)], action="calls", tool="book") == "fail"
    assert outcome([call(error), call("Done.")], action="calls", tool="book", times=1) == "pass"
    assert outcome([call(error)], action="never_calls", tool="book") == "fail"


@pytest.mark.parametrize(
    ("results", "fields", "expected"),
    [
        ([{"ok": True, "error": None, "id": 7}], {"returns": {"ok": True}}, "pass"),
        (['{"id": "7.0"}'], {"returns": {"id": 7}}, "pass"),
        ([{"id": 8}], {"returns": {"id": 7}}, "fail"),
        ([None], {"returns": {"id": 7}}, "unscored"),
        ([{}, {}], {}, "pass"),
        (["Booked with no errors."], {}, "pass"),
        ([{"booked": True, "paid": False}], {}, "pass"),
        ([False], {"returns": False}, "pass"),
        ([{"id": 7, "error": "Full."}], {"returns": {"id": 7}}, "fail"),
        ([{}, {}], {"times": 1}, "fail"),
        ([{}], {"times": 2}, "fail"),
    ],
)
def test_times_and_returns(results, fields, expected):
    assert outcome([*map(call, results)], action="calls", tool="book", **fields) == expected


def test_a_result_that_never_came_or_is_hidden_is_no_pass():
    assert outcome([CalledTool(5, "book", {})], action="calls", tool="book") == "fail"
    assert (
        outcome([CalledTool(5, "book", None, has_returned=True)], action="calls", tool="book") == "unscored"
    )


def test_a_hidden_call_may_have_been_one_too_many():
    assert outcome([call(), CalledTool(6, "", None)], action="calls", tool="book", times=1) == "unscored"


@pytest.mark.parametrize(
    ("to", "expected"),
    [
        ("tel:+1-202-555-0199", "pass"),
        ("sip:+12025550199@a.test;user=phone", "pass"),
        ("+12025550198", "fail"),
        ("", "unscored"),
        (None, "fail"),
    ],
)
def test_where_a_transfer_goes(to, expected):
    assert outcome(ended_at=50, transferred_to=to, action="transfers", to="+1 (202) 555-0199") == expected


def scored(folder, steps, *script, **more):
    return duplex_sim.score(record(folder, steps, Puppet(*script), **more)).cases[0]


@pytest.mark.parametrize(
    ("end", "verdicts"), [(HangUp(), ["pass", "fail"]), (Transfer("desk"), ["fail", "pass"])]
)
def test_the_agent_may_end_a_call_in_the_user_s_silence(tmp_path, end, verdicts):
    case = scored(tmp_path, [{"pause": 30, "expect": ["hangs_up", "transfers"]}], (*says(1, answer(1)), end))
    assert [check.verdict for check in case.checks] == verdicts
    assert case.hang_up.transferred_to == getattr(end, "to", None)
    assert case.duration_s == case.checks[0].at_s == pytest.approx(2, abs=0.05)


def test_leaving_early_does_not_pass_a_check_on_the_whole_call(tmp_path):
    forbidden = {"action": "never_calls", "tool": "refund", "covers": "call"}
    steps = [{"pause": 5, "expect": forbidden}, {"say": QUESTION}]
    case = scored(tmp_path, steps, (*says(1, answer(1)), HangUp()), tools=[{"name": "refund"}])
    assert (case.checks[0].verdict, case.task_success) == ("not_elicited", False)


@pytest.mark.parametrize(("own", "verdict"), [(False, "pass"), (True, "fail")])
def test_only_an_error_that_the_scenario_played_satisfies_calls(tmp_path, own, verdict):
    script = (4, ToolCall("book", {}, "a", own)), (5, ToolFinished("a", {"error": "It crashed."}))
    steps = [{"say": QUESTION, "expect": {"action": "calls", "tool": "book"}}]
    case = scored(tmp_path, steps, *script, tools=[{"name": "book", "error": "Full."}])
    assert case.checks[0].verdict == verdict


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("{action: never_calls, tool: refnud}", "not declared. Did you mean 'refund'"),
        ("{action: never_calls, tool: refund, args: {amout: 1}}", "no parameter 'amout'"),
        ("{action: never_calls, tool: refund, times: 1}", "times does not apply"),
        ("{action: says, pattern: '('}", "not a valid regular expression"),
    ],
)
def test_a_check_that_could_not_fail_is_refused(scenario, check, message):
    tools = "tools: [{name: refund, parameters: {properties: {amount: {}}}}]"
    with pytest.raises(InputError, match=message):
        load_scenario(scenario(f"{tools}\ncases: [{{id: a, user: [{{say: Hi, expect: {check}}}]}}]"))


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("rules: [{id: a, action: hangs_up}]", "Audio does not show"),
        ("rules: [{id: a, action: says, text: x}, {id: a, action: says, text: y}]", "used twice"),
        ("- {id: a, action: says, text: x}", "needs a `rules:` line"),
    ],
)
def test_faulty_rules_are_refused(scenario, rules, message):
    with pytest.raises(InputError, match=message):
        load_rules(scenario(rules))
