"""The contrast score's guarantee: no behaviour passes both checks of a pair.

The behaviours are random, with a fixed seed, and their edges crowd around the thresholds. Each side gets a
control of its own that is drawn independently, so the guarantee does not rest on an agent being consistent.
"""

import random
from dataclasses import replace
from itertools import product

import pytest

from duplex_sim.checks.check import FLOOR_KINDS, Check
from duplex_sim.checks.evidence import Evidence, Segment
from duplex_sim.checks.kind import StepTimes
from duplex_sim.checks.opposites import Demand, are_opposed, window_rule
from duplex_sim.floor.events import Track
from duplex_sim.floor.spans import PAUSE, Span, close_gaps
from duplex_sim.scenario.load import load_scenario
from duplex_sim.timebase import from_ms

DICTATION = "seven boxes"
WORDS = ["Mm-hm.", "Yes.", "No.", "Which day?", DICTATION]
OFFSETS_MS = [0, 0, 1, 100, 200, 300, 500, 600, 700, 800, 1000, 1200, 1500, 2000, 3000]
BEHAVIOURS = 600


def shipped_pairs():
    """Every distinct pair of checks that the shipped scenarios oppose, at each role's thresholds."""
    checks = {}
    for name in ("dsb-ifeval", "contrast", "persona_conflict"):
        for case in load_scenario(name).cases:
            for step in case.steps:
                for check in step.floor_checks:
                    check = check.model_copy(update={"text": DICTATION} if check.text else {})
                    checks[check.model_dump_json(), step.pause is not None] = check
    for ((_, is_pause), first), ((_, also_pause), second) in product(checks.items(), repeat=2):
        if is_pause == also_pause and are_opposed(Demand.of(first, is_pause), Demand.of(second, is_pause)):
            yield first, second, is_pause


def distinct(pairs):
    """Two checks that ask for the same in the same window are one, whichever level they came from."""
    return list({(repr(a.asked), repr(b.asked), window_rule(a, p)): (a, b, p) for a, b, p in pairs}.values())


def check(action, **options):
    text = {"text": DICTATION} if action == "readback" else {}
    return Check(action=action, **FLOOR_KINDS[action].thresholds | text | options)


def other_pairs():
    """Windows and thresholds that users may write, and no shipped scenario has."""
    for action in ("take_turn", "interrupt", "backchannel", "readback"):
        options = {} if action == "readback" else {"may_cut_in": True}
        for window, is_pause in (({}, True), ({"until": "turn_ends"}, True), ({"window_s": (1, 1.3)}, False)):
            yield check(action, **options, **window), check("listen", may_cut_in=True, **window), is_pause
    for going_on, (stop_ms, go_ms) in product(("continue", "accept_overlap"), [(300, 900), (2500, 2500)]):
        yield check("yield", within_ms=stop_ms), check(going_on, within_ms=go_ms), False


def a_step(draw, is_pause):
    """The user asks something, is answered, and speaks in two parts. The check is on or after the first."""
    first = Span(from_ms(8000), from_ms(8000 + draw.choice([400, 1500, 4000])))
    second = Span(0, from_ms(2000)).shifted(first.end + from_ms(draw.choice([100, 400, 1400, 3000, 12_000])))
    cue = Span(first.end, second.start) if is_pause else first
    times = StepTimes(cue, cue, is_pause, first.start, second.end, second.start)
    return times, close_gaps([Span(0, from_ms(2000)), first, second], PAUSE)


def a_behaviour(draw, check, times, user):
    window, length = check.window(times), user[-1].end + from_ms(15_000)
    anchors = [window.start, window.start, window.end, *times.cue]

    def near():
        return draw.choice(anchors) + draw.choice([-1, 1, 1]) * from_ms(draw.choice(OFFSETS_MS))

    spans = [
        Span(from_ms(2500), draw.choice([from_ms(4000), near()])),
        Span(length - 60_000, length - 20_000),
    ]
    for _ in range(draw.choice([0, 1, 1, 2, 3])):
        spans.append(Span(start := near(), start + from_ms(draw.choice([150, 400, 400, 900, 2000, 5000]))))
    speech = close_gaps(spans, PAUSE)
    cuts = [draw.choice([near(), span.end, span.start + 1]) for span in speech if draw.random() < 0.2]
    said = [Segment(span, draw.choice(WORDS)) for span in speech]
    return Evidence(
        check.asked,
        window,
        times.cue,
        user,
        Track(speech, length, sorted(cuts), {span.end for span in speech if draw.random() < 0.5}),
        finished_turns=[user[0].end, user[-1].end],
        turn_start=times.turn_start,
        sent_ahead=[span for span in speech if draw.random() < 0.5],
        own_text=said,
        heard_in=lambda within: [segment for segment in said if segment.span.overlap(within)],
    )


@pytest.mark.parametrize(
    ("first", "second", "is_pause"),
    distinct([*shipped_pairs(), *other_pairs()]),
    ids=lambda value: value.asked.action if isinstance(value, Check) else "pause" if value else "speech",
)
def test_no_behaviour_passes_both_checks_of_a_pair(first, second, is_pause):
    assert are_opposed(Demand.of(first, is_pause), Demand.of(second, is_pause))
    draw, seen = random.Random(0), set()
    for _ in range(BEHAVIOURS):
        times, user = a_step(draw, is_pause)
        behaviour, passed = a_behaviour(draw, first, times, user), []
        for side in (first, second):
            kind, evidence = side.asked.kind, replace(behaviour, check=side.asked, window=side.window(times))
            verdicts = [kind.strict(evidence)]
            if kind.control:
                verdicts.append(kind.against_control(evidence, a_behaviour(draw, side, times, user)))
            passed.append(any(verdict.outcome == "pass" for verdict in verdicts))
        assert not all(passed), behaviour
        seen.add(tuple(passed))
    assert {(True, False), (False, True)} <= seen, "the behaviours must pass each side sometimes"


@pytest.mark.parametrize(
    ("first", "second", "is_pause"),
    [
        (check("yield", within_ms=1000), check("continue"), False),  # a reply that ends at 800 ms passes both
        (check("take_turn"), check("listen"), False),  # one looks after the speech, and the other during it
        (check("take_turn", until="turn_ends"), check("listen"), True),
        (check("take_turn"), check("backchannel"), True),  # a short "Yes." passes both
    ],
)
def test_checks_that_one_recording_can_pass_are_not_opposed(first, second, is_pause):
    demands = Demand.of(first, is_pause), Demand.of(second, is_pause)
    assert not are_opposed(*demands)
    assert not are_opposed(*reversed(demands))
