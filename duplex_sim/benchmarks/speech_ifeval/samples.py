"""A few model-written items in the official row format, for a run without the benchmark's data."""

from pathlib import Path
from typing import Any

from duplex_sim.benchmarks.rows import Row
from duplex_sim.benchmarks.speech_ifeval.files import FILES, Entry, entry

_FERRY = "The last ferry leaves the harbour at sunset."
_PEARS = "I bought three pears and two lemons at the market."
_STORM = "A storm knocked down the old oak behind our school."

_TRANSCRIBE = {
    "textual_audio": _FERRY,
    "instruction": "Write down what is said.",
    "dataset": "sample",
    "metric": "wer",
    "label": _FERRY,
}
_COUNT = {
    "textual_audio": _PEARS,
    "instruction": "How many pears did the speaker buy?",
    "dataset": "sample",
    "metric": "accuracy",
    "label": "three",
}
_WRITE = {
    "textual_audio": _STORM,
    "instruction": "Retell what you heard.",
    "dataset": "sample",
    "metric": "open",
}


def _constrained(row: dict[str, str], constraint: str, rule: str, **arguments: object) -> dict[str, Any]:
    instruction = f"{row['instruction']}\n{constraint}"
    return {**row, "instruction": instruction, "instruction_id_list": [rule], "kwargs": [arguments]}


_ROWS: dict[str, list[dict[str, Any]]] = {
    "closed_ended": [
        _constrained(_TRANSCRIBE, "Use capital letters only.", "change_case:english_capital"),
        _constrained(_COUNT, "Reply with nothing but JSON.", "detectable_format:json_format"),
        _constrained(
            _COUNT, "Finish with the words: That is all.", "startend:end_checker", end_phrase="That is all."
        ),
    ],
    "creative_writing": [
        _constrained(
            _WRITE, "Use exactly 2 bullet points.", "detectable_format:number_bullet_lists", num_bullets=2
        ),
        _constrained(_WRITE, "Avoid the word storm.", "keywords:forbidden_words", forbidden_words=["storm"]),
    ],
    "chain_of_thought": [
        {
            "textual_audio": _PEARS,
            "instruction": "How many pieces of fruit did the speaker buy?\nWork it out in steps.",
            "dataset": "sample",
            "metric": "cot",
        }
    ],
    "unconstrained": [_TRANSCRIBE, _COUNT],
}


def sample_manifests() -> dict[str, list[Entry]]:
    """Their `textual_audio` is exactly what is to be spoken."""
    return {
        name: [entry(Row(Path(FILES[name]), n + 1, {"id": n, **row})) for n, row in enumerate(rows)]
        for name, rows in _ROWS.items()
    }
