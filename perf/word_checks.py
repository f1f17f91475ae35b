"""False passes and false failures of `says` and `never_says`, on the labelled sentences beside this file.

    python perf/word_checks.py --set held-back
    python perf/word_checks.py --set held-back --spoken

With --spoken, each English sentence is synthesised and recognised, and is then checked twice: as the text of
an agent that sends its text, and as the recognised words of an agent that sends only audio.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from duplex_sim.checks.matching import Heard, may_have_said, why_not_said
from duplex_sim.checks.transcripts import heard_text
from duplex_sim.models.recognition import Recogniser
from duplex_sim.models.synthesis import load_voice

VOICE = "en_US-john-medium"
SETS = {"tuning": "word_checks_tuning.txt", "held-back": "word_checks_held_back.txt"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, required=True)
    parser.add_argument("--spoken", action="store_true")
    options = parser.parse_args()
    lines = Path(__file__).with_name(SETS[options.set]).read_text(encoding="utf-8").splitlines()
    rows = [line.split(" | ") for line in lines if not line.startswith("#")]
    recogniser = Recogniser(language="en")
    errors: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for label, language, action, text, sentence in rows:
        forms = {"text": Heard(sentence, language=language)}
        if options.spoken and language == "en":
            recognised = recogniser.transcribe(load_voice(VOICE).say(sentence))
            both = heard_text(sentence, recognised, language=language)
            forms["text and audio"] = Heard(both, both != sentence, language)
            forms["audio alone"] = Heard(recognised, True, language)
        for form, heard in forms.items():
            passed = not (why_not_said if action == "says" else may_have_said)(text, heard)
            if action == "never_says" and form == "text and audio":  # the check reads both
                passed = passed and not may_have_said(text, forms["text"])
            errors[form, label].append(passed != (label == "pass"))
            if errors[form, label][-1]:
                print(f"{form}: should {label}: {action} {text!r} on {heard.text!r}")
    for (form, label), wrong in sorted(errors.items()):
        print(f"{form}: {sum(wrong)} false {'failures' if label == 'pass' else 'passes'} in {len(wrong)}")


if __name__ == "__main__":
    main()
