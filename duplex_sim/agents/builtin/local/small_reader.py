"""Reads turn-taking rules from a prompt, and classifies the user's sentences, with FLAN-T5 on the CPU."""

import asyncio
import contextlib
import json
import re
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import numpy as np
import yaml
from numpy.typing import NDArray

from duplex_sim.agents.builtin.local import wording
from duplex_sim.agents.builtin.local.reader import (
    Acknowledging,
    FloorPolicy,
    Pauses,
    PromptReading,
    SpeechKind,
)
from duplex_sim.models.hub import load_pretrained, require_local, revision_of
from duplex_sim.storage import cache_dir, digest, write_atomically

Vectors = NDArray[np.float64]

_RECIPE = 1  # raise it when the same input would give other numbers, so that cached ones are made again
_BATCH = 16
_LONGEST = 512  # tokens, as it was trained
_CURE = "Name a FLAN-T5 model on the Hugging Face hub, such as google/flan-t5-large, or a folder holding one."


class T5:
    """Its methods block, and calls from several threads take turns. `keep` caches an answer on disk."""

    def __init__(self, model: str) -> None:
        require_local("Reading a prompt on this machine")
        self.name = model
        self.revision: str | None = None
        self._lock = threading.Lock()

    def load(self) -> None:
        if self.revision is None:
            (self._tokenizer, self._network), self.revision = load_pretrained(self.name, _read, _CURE)

    def log_odds(self, question: str, answers: tuple[str, str], keep: bool) -> float:
        """Of the first answer against the second, by their first tokens."""

        def compute() -> float:
            first, second = (self._tokenizer.encode(answer)[0] for answer in answers)
            logits = self._run([question])[0].logits[0, -1]
            return float(logits[first] - logits[second])

        return float(self._cached(("odds", question, answers), compute, keep))

    def chance_of_ending(self, task: str, words: str, keep: bool) -> float:
        """That the sentence would end here, had the model written these words for the task."""

        def compute() -> float:
            ends = [*self._tokenizer.convert_tokens_to_ids([".", "?", "!"]), self._tokenizer.eos_token_id]
            logits = self._run([task], self._tokenizer.encode(words, add_special_tokens=False))[0].logits
            return float(logits[0, -1].softmax(0)[ends].sum())

        return float(self._cached(("ending", task, words), compute, keep))

    def states(self, questions: Sequence[str], keep: bool) -> Vectors:
        """For each question, what the model holds as it reads it and as it is about to answer."""

        def compute() -> list[list[float]]:
            ordered = sorted(questions, key=len)  # so that a batch needs little padding
            batches = [ordered[at : at + _BATCH] for at in range(0, len(ordered), _BATCH)]
            found = {
                text: row for batch in batches for text, row in zip(batch, self._states(batch), strict=True)
            }
            return [found[text].round(4).tolist() for text in questions]

        return np.array(self._cached(("states", questions), compute, keep))

    def _states(self, questions: Sequence[str]) -> Vectors:
        output, mask = self._run(questions)
        reading, answering = output.encoder_hidden_states, output.decoder_hidden_states
        middle = reading[len(reading) // 2]
        mean = (middle / middle.norm(dim=-1, keepdim=True) * mask[..., None]).sum(1) / mask.sum(1)[:, None]
        layers = [mean, answering[len(answering) * 3 // 4][:, 0], answering[-1][:, 0]]
        return np.hstack([layer.double().numpy() for layer in layers])

    def _run(self, texts: Sequence[str], written: Sequence[int] = ()) -> tuple[Any, Any]:
        import torch

        inputs = self._tokenizer(
            list(texts), return_tensors="pt", padding=True, truncation=True, max_length=_LONGEST
        )
        begun = torch.tensor([[self._tokenizer.pad_token_id, *written]] * len(texts))
        with torch.inference_mode():
            output = self._network(
                **inputs, decoder_input_ids=begun, use_cache=False, output_hidden_states=True
            )
        return output, inputs["attention_mask"]

    def _cached(self, key: object, compute: Callable[[], Any], keep: bool) -> Any:
        revision = self.revision or revision_of(self.name)
        path = cache_dir("readings") / f"{digest(_RECIPE, self.name, revision, key)}.json"
        with self._lock:
            if not (keep and revision):
                return compute()
            with contextlib.suppress(OSError, ValueError):  # absent or damaged
                return json.loads(path.read_bytes())
            value = compute()
            with contextlib.suppress(OSError):  # a full or read-only cache must not cost the answer
                write_atomically(path, json.dumps(value))
            return value


def _read(folder: Path) -> tuple[Any, Any]:
    import torch
    from transformers import AutoTokenizer, T5ForConditionalGeneration

    network = T5ForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    # 8-bit weights are three times as fast. The inputs of `wo` have too wide a range for them.
    layers = [
        name
        for name, layer in network.named_modules()
        if isinstance(layer, torch.nn.Linear) and not name.endswith(("wo", "lm_head"))
    ]
    # torch has deprecated this, and lacks it on some processors. The model then runs as it is.
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(AttributeError, RuntimeError):
        tools = torch.ao.quantization
        tools.quantize_dynamic(
            network, dict.fromkeys(layers, tools.per_channel_dynamic_qconfig), inplace=True
        )
    return AutoTokenizer.from_pretrained(folder), network


_RIDGE = 0.3


class RidgeClassifier:
    """Classifies hidden states from a few examples. A sentence scores near 1 for its class, and else 0."""

    def __init__(self, states: Vectors, kinds: Sequence[str]) -> None:
        self._kinds = list(dict.fromkeys(kinds))
        self._mean, self._spread = states.mean(axis=0), states.std(axis=0) + 1e-6
        self._examples = self._scaled(states)
        targets = np.array([[kind == each for each in self._kinds] for kind in kinds], dtype=float)
        likeness = self._examples @ self._examples.T + 1  # the 1 fits an intercept
        self._weights = np.linalg.solve(likeness + _RIDGE * np.eye(len(kinds)), targets)

    def scores(self, state: Vectors) -> dict[str, float]:
        """By kind, the best first."""
        scores = (self._examples @ self._scaled(state) + 1) @ self._weights
        return dict(sorted(zip(self._kinds, scores.tolist(), strict=True), key=lambda pair: -pair[1]))

    def _scaled(self, states: Vectors) -> Vectors:
        standard = (states - self._mean) / self._spread
        scaled: Vectors = standard / np.linalg.norm(standard, axis=-1, keepdims=True)
        return scaled


# Finds the turn-taking rules in a prompt with a small model, and makes a floor policy of them.
#
# Asked about a whole prompt, such a model blurs its rules together. So it reads a sentence at a time.

_YES_NO = ("yes", "no")
_AS_A_RULE = "Rule: {}\nWhat must you do, and when?"
_TOLD = 'Instruction to an assistant: "{}"\n\n'
# Which side of its topic a rule takes shows in the model's state under these, better than in its answers.
_SIDES = {
    "pause": _TOLD + "Is the assistant told to be patient or quick?",
    "acknowledge": _TOLD + "Does the instruction ask for something or forbid something? ask or forbid?",
    "cut_in": _TOLD + "Should the assistant ever interrupt the user? yes or no?",
    "barge_in": _TOLD + "The user talks over the assistant. Does the assistant stop or continue?",
    "read_back": _TOLD + "Is the assistant told to repeat something?",
}
_WHEN_TO_ACKNOWLEDGE = _TOLD + "When is it to be done? in pauses, or when asked?"
# For a topic on which the prompt has no rule.
_OF_THE_ROLE = {
    "pause": ("When the other person goes silent, would you be patient or quick?", ("patient", "quick")),
    "acknowledge": ("Would you reassure the other person that you are listening? yes or no?", _YES_NO),
    "cut_in": ("Would you interrupt the other person to deal with a problem? yes or no?", _YES_NO),
    "barge_in": ("If the other person starts to speak, would you listen or talk?", ("listen", "talk")),
    "read_back": ("Does your job need you to confirm exact details? yes or no?", _YES_NO),
}
_ROLE_REASON = "Interrupt if they say something dangerous or mistaken."
_ROLE_WORDS = 120  # the most of a role's description that is read
_SURE_OF_THE_ROLE = 1.0  # log-odds
_SURE_OF_A_SENTENCE, _SURE_OF_A_CLAUSE = 0.3, 0.55  # scores; a clause has lost its context
# For a rule to wait that names no time. It is long because Whisper can make a broken sentence look finished.
_PATIENCE_S = 4
_KEPT_ANYWAY, _NOT_A_RULE = "finished_turns", "not_rules"


@dataclass(frozen=True)
class Rule:
    topic: str
    side: float  # above 0 for the first of the topic's two sides, and larger when surer
    clause: str
    sentence: str
    paragraph: int


class RuleFinder:
    def __init__(self, model: T5, examples: Mapping[str, Any]) -> None:
        self._model, rules = model, examples["rules"]
        labelled = [
            (text, topic, "first" if number == 0 else "second")
            for topic, sides in rules.items()
            for number, texts in enumerate(sides.values())
            for text in texts
        ]
        labelled += [(text, kind, "") for kind in (_KEPT_ANYWAY, _NOT_A_RULE) for text in examples[kind]]
        texts, topics, sides = zip(*labelled, strict=True)
        states = model.states([_AS_A_RULE.format(text) for text in texts], keep=True)
        self._topics = RidgeClassifier(states, topics)
        self._sides = {}
        for topic in rules:
            own = [n for n, each in enumerate(topics) if each == topic]
            asked = model.states([_SIDES[topic].format(texts[n]) for n in own], keep=True)
            self._sides[topic] = RidgeClassifier(np.hstack([states[own], asked]), [sides[n] for n in own])

    def read(self, prompt: str) -> PromptReading:
        rules: list[Rule] = []
        rest: list[str] = []
        beside_rules: list[str] = []  # among mostly rules, it is their reasons or a rule that was missed
        for number, paragraph in enumerate(re.split(r"\n\s*\n", prompt)):
            found = {
                sentence: [rule for part in sentence.split("; ") for rule in self.rules_in(part, number)]
                for sentence in wording.sentences(paragraph)
            }
            rules += [rule for own in found.values() for rule in own]
            others = [sentence for sentence, own in found.items() if not own]
            (rest if 2 * len(others) > len(found) else beside_rules).extend(others)
        # A small chat model recites the rules that it is given, so it gets only the rest.
        role = " ".join(rest or beside_rules)
        return PromptReading(self._policy(rules, role), role)

    def rules_in(self, sentence: str, paragraph: int = 0) -> list[Rule]:
        """At most one for each topic: the whole sentence, or the clause that is plainest about it."""
        best: dict[str, tuple[float, str, Any]] = {}
        for text in dict.fromkeys([sentence, *wording.clauses(sentence)]):
            (state,) = self._model.states([_AS_A_RULE.format(text)], keep=True)
            topic, score = next(iter(self._topics.scores(state).items()))
            if topic == _NOT_A_RULE and text == sentence and score >= _SURE_OF_A_CLAUSE:
                return []
            least = _SURE_OF_A_SENTENCE if text == sentence else _SURE_OF_A_CLAUSE
            if topic != _NOT_A_RULE and score >= (best[topic][0] if topic in best else least):
                best[topic] = (score, text, state)
        rules = [Rule(_KEPT_ANYWAY, 0, sentence, sentence, paragraph)] if best.pop(_KEPT_ANYWAY, None) else []
        for topic, (score, text, state) in best.items():
            (asked,) = self._model.states([_SIDES[topic].format(text)], keep=True)
            votes = self._sides[topic].scores(np.hstack([state, asked]))
            side = votes["first"] - votes["second"]
            rules.append(Rule(topic, side * score, text, sentence, paragraph))
        return rules

    def _policy(self, rules: Sequence[Rule], role: str) -> FloorPolicy:
        ruling = {topic: _prevailing([rule for rule in rules if rule.topic == topic]) for topic in _SIDES}
        sides = {topic: own[0].side > 0 for topic, own in ruling.items() if own}
        if "pause" not in sides and False in (sides.get("cut_in"), sides.get("acknowledge")):
            sides["pause"] = True  # whoever must not interrupt or murmur should not leap into a pause either
        murmurs = bool(sides.get("acknowledge"))  # and whoever must murmur in pauses should not take them
        role = " ".join(role.split()[:_ROLE_WORDS])
        for topic, (question, answers) in _OF_THE_ROLE.items():
            if role and topic not in sides:
                odds = self._model.log_odds(f"{role}\n\n{question}", answers, keep=True)
                if abs(odds) >= _SURE_OF_THE_ROLE and not (murmurs and topic == "pause" and odds < 0):
                    sides[topic] = odds > 0
        pauses: Pauses = "usual" if "pause" not in sides else "wait" if sides["pause"] else "step_in"
        times = [seconds for rule in ruling["pause"] if (seconds := wording.seconds_in(rule.sentence))]
        if pauses == "wait" and ruling["pause"] and all(rule.topic != _KEPT_ANYWAY for rule in rules):
            times.append(_PATIENCE_S)
        inferred_reasons = (_ROLE_REASON,) if sides.get("cut_in") and not ruling["cut_in"] else ()
        return FloorPolicy(
            pauses=pauses,
            pause_s=times[0] if times else None,
            acknowledges=self._when_to_acknowledge(ruling, pauses) if sides.get("acknowledge") else "never",
            cuts_in_for=_reasons([rule for rule in rules if rule.topic == "cut_in"]) or inferred_reasons,
            yields=sides.get("barge_in", True),
            reads_back=sides.get("read_back", False),
        )

    def _when_to_acknowledge(self, ruling: Mapping[str, list[Rule]], pauses: Pauses) -> Acknowledging:
        """A rule of its own about pauses says what belongs in them, unless a later one overrules it."""
        for rule in ruling["acknowledge"]:
            rivals = [each for each in ruling["pause"] if each.sentence != rule.sentence]
            rivals = [each for each in rivals if each.paragraph >= rule.paragraph]
            if any(each.side < 0 for each in rivals):
                continue  # pauses are for taking the turn
            question = _WHEN_TO_ACKNOWLEDGE.format(rule.sentence)
            if self._model.log_odds(question, ("in", "when"), keep=True) > (
                2 if rivals or pauses == "step_in" else -1
            ):
                return "in_pauses"
        return "when_asked"


def _prevailing(rules: Sequence[Rule]) -> list[Rule]:
    """Of one topic's rules, those on the stronger side in the last paragraph that has any."""
    last = [rule for rule in rules if rule.paragraph == rules[-1].paragraph]
    is_first_side = sum(rule.side for rule in last) > 0
    return [rule for rule in last if (rule.side > 0) == is_first_side]


def _reasons(rules: Sequence[Rule]) -> tuple[str, ...]:
    """Reasons to cut in add up, until a paragraph only forbids it."""
    allowing = {rule.paragraph for rule in rules if rule.side > 0}
    forbidden_at = max({rule.paragraph for rule in rules} - allowing, default=-1)
    return tuple(rule.sentence for rule in rules if rule.side > 0 and rule.paragraph > forbidden_at)


_AS_SPEECH = 'Someone says: "{}"\nWhat are they doing?'
_WRITE_A_SENTENCE = "Write one sentence that a person says on the phone."
_LIKELY_ENOUGH_TO_END = 0.02  # most finished sentences could also go on
# The first question leans to no and the second to yes, so their log-odds are added.
_IS_ITS_SUBJECT = (
    'Rule: "{}"\n\nA caller says: "{}"\n\n'
    "Did the caller just say the thing that the rule is about? yes or no?"
)
_CALLS_FOR_IT = (
    'Rule for an agent: "{}"\n\nThe caller says: "{}"\n\n'
    "According to the rule, should the agent interrupt now? yes or no?"
)
_SURE_OF_A_REASON, _NO_REASON = 0.15, -1.5  # of the sum; and of the first, which then saves asking the second
_SURE_OF_A_KIND = 0.5  # a score


class SmallReader:
    """What it makes of a prompt is always cached, since no clock runs then. The rest is with `cache`."""

    def __init__(self, model: str, cache: bool) -> None:
        self._model, self._cache = T5(model), cache

    async def load(self) -> None:
        await asyncio.to_thread(self._load)

    def _load(self) -> None:
        self._model.load()
        examples = yaml.safe_load((files(__package__) / "examples.yaml").read_bytes())
        self._rules = RuleFinder(self._model, examples)
        speech = {text: kind for kind, texts in examples["speech"].items() for text in texts}
        states = self._model.states([_AS_SPEECH.format(text) for text in speech], keep=True)
        self._speech = RidgeClassifier(states, list(speech.values()))

    def revisions(self) -> dict[str, str | None]:
        return {self._model.name: self._model.revision}

    async def read(self, prompt: str) -> PromptReading:
        return await asyncio.to_thread(self._rules.read, prompt)

    async def is_finished(self, said: str) -> bool:
        words = said.rstrip(".?! ")  # the recogniser ends a broken sentence with a full stop too
        chance = await asyncio.to_thread(self._model.chance_of_ending, _WRITE_A_SENTENCE, words, self._cache)
        return chance >= _LIKELY_ENOUGH_TO_END

    async def kind_of(self, sentence: str) -> SpeechKind:
        (state,) = await asyncio.to_thread(self._model.states, [_AS_SPEECH.format(sentence)], self._cache)
        kind, score = next(iter(self._speech.scores(state).items()))
        return cast(SpeechKind, kind) if score >= _SURE_OF_A_KIND else "other"

    async def reason_to_cut_in(self, reasons: tuple[str, ...], said: str) -> str | None:
        for reason in reasons:
            odds = await self._yes(_IS_ITS_SUBJECT.format(reason, said))
            if (
                odds > _NO_REASON
                and odds + await self._yes(_CALLS_FOR_IT.format(reason, said)) > _SURE_OF_A_REASON
            ):
                return reason
        return None

    async def _yes(self, question: str) -> float:
        return await asyncio.to_thread(self._model.log_odds, question, ("yes", "no"), self._cache)
