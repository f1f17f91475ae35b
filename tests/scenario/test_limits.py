"""The limits that docs/scenarios.md states: refused past them, and well above real use."""

import pytest

import duplex_sim
from duplex_sim.scenario import cases, document, load
from duplex_sim.scenario.load import load_scenario
from tests.scenario.test_loading import expecting, refusal, steps

TOO_MUCH = [
    ("10 MB", "#" * 10_000_001),
    ("30 levels", "a: " + "[" * 40 + "]" * 40),
    ("30 levels", "a: " + "[" * 100_000),
    ("aliases expanded", "cases: &all [*all]"),
    ("aliases expanded", "a: &a {<<: *a}"),
    ("100,000,000 characters", f"a: &a {'x' * 1_000_000}\nb: [{'*a,' * 100}]"),
    ("200 characters", f"roles: {{{'r' * 201}: {{}}}}"),
    ("200 characters", steps("pause: 1").replace("id: a", f"id: {'a' * 201}")),
    ("5,000 characters", steps("say: " + "word " * 1001)),
    ("10,000 items", steps(*["pause: 0"] * 10_001)),
    ("5 hours", steps(*["pause: 3600"] * 6)),
    ("5 hours", steps(*["{wait: agent_starts, timeout_s: 3600}"] * 6)),
    ("5 hours", steps(*["wait: agent_finishes"] * 1201)),
    ("5 hours", steps(f"&long {{say: {'word ' * 900}}}", *["*long"] * 60)),
]


@pytest.mark.parametrize(("limit", "text"), TOO_MUCH, ids=[limit for limit, _ in TOO_MUCH])
def test_a_limit_is_named(scenario, limit, text):
    assert limit in refusal(scenario(text))


@pytest.mark.parametrize("number", ["1e9", "nan", "inf", "-inf", ".nan", ".inf"])
@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("pause", steps("pause: N")),
        ("timeout_s", steps("{wait: agent_starts, timeout_s: N}")),
        ("within_ms", expecting("{action: yield, within_ms: N}")),
        ("window_s[1]", expecting("{action: listen, window_s: [0, N]}")),
        ("min_coverage", expecting("{action: readback, min_coverage: N}")),
        ("min_ias", "limits: {min_ias: N}\n" + steps("pause: 1")),
        ("conditions", "conditions: noise:snr_db=N\n" + steps("pause: 1")),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_numbers_are_finite_and_in_range(scenario, field, text, number):
    assert f"{field}: " in refusal(scenario(text.replace("N", number)))


@pytest.mark.parametrize(
    "text",
    [
        "a: [" + "x," * 1000 + "]",
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
        "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(12)),
    ],
    ids=["typed", "aliases", "merges"],
)
def test_values_are_counted_however_they_multiply(scenario, monkeypatch, text):
    monkeypatch.setattr(document, "MAX_VALUES", 1000)
    assert "maximum of 1,000 values" in refusal(scenario(text))


@pytest.mark.parametrize(("what", "each"), [("cases", 4), ("steps", 8), ("characters of prompts", 6)])
def test_totals_count_every_level_of_every_file(scenario, tmp_path, monkeypatch, what, each):
    text = "roles: {r: {persona: P, directive: D}}\ncases: [{id: ID, role: r, user: [pause: 1, pause: 1]}]"
    for name in "ab":
        scenario(text.replace("ID", name), f"{name}.yaml")
    monkeypatch.setitem(load.MAX_TOTALS, what, 2 * each)
    assert len(load_scenario(tmp_path).cases) == 8
    monkeypatch.setitem(load.MAX_TOTALS, what, 2 * each - 1)
    assert f"b.yaml:2: cases[0]: This exceeds the maximum of {2 * each - 1} {what}" in refusal(tmp_path)


def test_a_sweep_counts_its_clean_line_too(monkeypatch):
    monkeypatch.setattr(cases, "MAX_CASES", 3)
    one = load_scenario("barge_in").cases
    assert len(cases.under_conditions(one, ["noise:snr_db=20/10"])) == 3
    with pytest.raises(duplex_sim.InputError, match="maximum of 3 cases"):
        cases.under_conditions(one, ["noise:snr_db=20/10/0"])


def test_ten_times_the_suite_and_a_long_call_fit(scenario):
    assert (
        len(
            cases.under_conditions(
                load_scenario("dsb-ifeval").cases, ["echo:level_db=" + "/".join("-" + n for n in "123456789")]
            )
        )
        == 10_380
    )
    turn = ["say: Could you tell me how I get a library card?", "wait: agent_finishes"]
    assert len(load_scenario(scenario(steps(*turn * 500))).cases[0].steps) == 1000
