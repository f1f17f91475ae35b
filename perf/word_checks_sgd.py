"""False passes and false failures of `says` on system turns of the Schema-Guided Dialogue dataset.

    python perf/word_checks_sgd.py dstc8-schema-guided-dialogue/test/dialogues_0{0?,10,11}.json

The dataset (Rastogi and others, 2020, CC BY-SA 4.0) is at
https://github.com/google-research-datasets/dstc8-schema-guided-dialogue. Each time, date, price or count that
a turn is labelled with should pass. The most similarly spelled other value of the same slot should fail.
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rapidfuzz import fuzz

from duplex_sim.checks.matching import Heard, why_not_said

SLOTS = {
    "time": r"(^|_)time$",
    "date": r"(^|_)date($|_)",
    "price": r"price($|_per)|fare$|amount|balance|^rent$",
    "count": r"^(count|num_|number_|party_size|passengers|travelers|group_size)",
}
SAMPLE = 500  # values of each kind


class Value(NamedTuple):
    kind: str
    slot: str
    written: str
    canonical: str
    turn: str
    labels: frozenset[str]  # the canonical values of the whole turn


def values_in(path: Path) -> Iterator[Value]:
    for dialogue in json.loads(path.read_text(encoding="utf-8")):
        for turn in (turn for turn in dialogue["turns"] if turn["speaker"] == "SYSTEM"):
            actions = [action for frame in turn["frames"] for action in frame["actions"]]
            labels = frozenset(value for action in actions for value in action["canonical_values"])
            for action in actions:
                kind = next((kind for kind, slot in SLOTS.items() if re.search(slot, action["slot"])), None)
                # A request lists values to choose from, and states none of them.
                if kind and action["act"] != "REQUEST" and action["values"]:
                    written, canonical = action["values"][0], action["canonical_values"][0]
                    yield Value(kind, action["slot"], written, canonical, turn["utterance"], labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    values = [value for path in sorted(parser.parse_args().files) for value in values_in(path)]
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for value in values:
        spellings[value.slot][value.written] = value.canonical
    for kind in SLOTS:
        population, tally = [value for value in values if value.kind == kind], Counter[str]()
        for value in random.Random(0).sample(population, min(SAMPLE, len(population))):
            heard = Heard(value.turn, language="en")
            tally["own"] += 1
            if fault := why_not_said(value.written, heard):
                tally["failures"] += 1
                print(f"should pass: {value.written!r} on {value.turn!r}: {fault}")
            if others := [text for text, same in spellings[value.slot].items() if same not in value.labels]:
                other = max(others, key=lambda text: fuzz.ratio(text, value.written))
                tally["other"] += 1
                if not why_not_said(other, heard):
                    tally["passes"] += 1
                    print(f"should fail: {other!r} on {value.turn!r}")
        print(
            f"{kind}: {tally['passes']} false passes in {tally['other']}, "
            f"{tally['failures']} false failures in {tally['own']}"
        )


if __name__ == "__main__":
    main()
