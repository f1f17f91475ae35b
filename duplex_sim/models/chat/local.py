"""A chat model in this process, through transformers on the CPU."""

import asyncio
import copy
import inspect
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import ascii_uppercase
from typing import Any, TypeVar, get_args

from pydantic.fields import FieldInfo

from duplex_sim.errors import InputError
from duplex_sim.models.chat.interface import OUT_OF_TOKENS, Form, Message, without_reasoning
from duplex_sim.models.failures import ModelError
from duplex_sim.models.hub import load_pretrained, require_local, revision_of

T = TypeVar("T")

_FIELD_TOKENS = 200  # for a field that is a text
_SENTENCE_END = re.compile(r"[a-z]{2}[.!?]$")  # not "3." or "Dr."
_CURE = (
    "Name an instruction model on the Hugging Face hub, such as HuggingFaceTB/SmolLM2-360M-Instruct, "
    "or a folder holding one. The first use of a name needs the network."
)


class LocalChat:
    """With `enough_tokens`, a reply stops at the first end of a sentence after that many."""

    def __init__(self, model: str, enough_tokens: int | None = None) -> None:
        require_local("A local language model")
        self.name = model
        self._enough_tokens = enough_tokens
        self.revision: str | None = None
        self._model: _Model | None = None
        self._load_error: InputError | None = None
        # A thread of its own: calls take turns, and those waiting don't fill the loop's shared pool.
        self._worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="local-chat")

    @property
    def identity(self) -> str:
        return f"{self.name}@{self.revision or revision_of(self.name)}, {self._enough_tokens} tokens"

    @property
    def is_pinned(self) -> bool:
        return bool(self.revision or revision_of(self.name))

    async def load(self) -> None:
        await self._run(lambda model: None)

    async def reply(self, messages: list[Message], max_tokens: int) -> str:
        abandoned = threading.Event()
        try:
            enough = self._enough_tokens or max_tokens
            return await self._run(lambda model: model.generate(messages, max_tokens, enough, abandoned))
        finally:
            abandoned.set()  # a cancelled reply must not hold up the next one

    async def fill(self, task: str, material: str, form: type[Form]) -> Form:
        """Asks for each field separately, and reads choices from the logits, so none can be malformed."""

        def asking(question: str) -> list[Message]:
            return [
                {"role": "system", "content": task},
                {"role": "user", "content": f"{material}\n\n{question}"},
            ]

        fields = {name: field for name, field in form.model_fields.items() if field.is_required()}
        choices = [(name, *wording) for name, field in fields.items() for wording in _wordings(name, field)]
        results = await self.probabilities([(asking(text), list(options)) for _, text, options in choices])
        totals: dict[str, dict[Any, float]] = {name: defaultdict(float) for name in fields}
        for (name, _, options), shares in zip(choices, results, strict=True):
            for value, share in zip(options.values(), shares, strict=True):
                totals[name][value] += share
        values: dict[str, Any] = {}
        for name, field in fields.items():
            if field.annotation is str:
                question = field.description or f"Write only the {name}."
                values[name] = await self.reply(asking(question), _FIELD_TOKENS)
            elif field.annotation is float:
                values[name] = totals[name][True]
            else:
                values[name] = max(totals[name], key=totals[name].__getitem__)
        return form(**values)

    async def probabilities(
        self, questions: Sequence[tuple[list[Message], Sequence[str]]]
    ) -> list[list[float]]:
        """For each conversation, how likely the reply is to begin with each of its allowed answers.

        Answers are told apart by their first token, and their probabilities sum to 1. What the
        conversations have in common at the start is read only once.
        """
        return await self._run(lambda model: model.probabilities(questions))

    async def close(self) -> None:
        """The model stays loaded for as long as this object lives."""

    async def _run(self, work: Callable[["_Model"], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._worker, lambda: work(self._loaded()))

    def _loaded(self) -> "_Model":
        if self._load_error:  # or every waiting call would try the download again
            raise self._load_error
        if self._model is None:
            try:
                self._model, self.revision = load_pretrained(self.name, _Model, _CURE)
            except InputError as error:
                self._load_error = error
                raise
        return self._model


def _wordings(name: str, field: FieldInfo) -> list[tuple[str, dict[str, Any]]]:
    """Each way in which a choice is put, with the value that each one-token answer stands for."""
    question, options = field.description or f"Give the {name}.", get_args(field.annotation)
    if field.annotation in (bool, float):
        return [(f"{question} Answer Yes or No.", {"Yes": True, "No": False})]
    if options and isinstance(options[0], int):
        scale = (
            f"a whole number from {options[0]} to {options[-1]}{', and X for 10' if 10 in options else ''}"
        )
        digits = {"X" if number == 10 else str(number): number for number in options}
        return [(f"{question} Answer with one character: {scale}.", digits)]
    wordings = []
    for shift in range(len(options)):  # small models favour a letter, so every option takes every place once
        letters = dict(zip(ascii_uppercase, options[shift:] + options[:shift], strict=False))
        menu = [f"{letter}. {option}" for letter, option in letters.items()]
        wordings.append(("\n".join([question, *menu, "Answer with one letter."]), letters))
    return wordings


class _Model:
    """The blocking side, used from one thread."""

    def __init__(self, folder: Path) -> None:
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        # On a CPU without native support, bfloat16 is many times slower than float32.
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
        dtype = torch.bfloat16 if native else torch.float32
        self._network = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        if not self._tokenizer.chat_template:
            raise ValueError("it has no chat template")
        added = self._tokenizer.added_tokens_decoder.values()
        self._control_tokens = [token.content for token in added if token.special]
        parameters = inspect.signature(self._network.forward).parameters
        self._past = "cache" if "cache" in parameters else "past_key_values"  # renamed within transformers 5

    def generate(
        self, messages: list[Message], max_tokens: int, enough: int, abandoned: threading.Event
    ) -> str:
        import torch

        prompt = torch.tensor([self._encode(messages, room=max_tokens)])

        def is_done(tokens: Any, *_: Any, **__: Any) -> Any:
            has_enough = tokens.shape[1] - prompt.shape[1] >= enough
            at_an_end = has_enough and _SENTENCE_END.search(self._tokenizer.decode(tokens[0, -3:]))
            return torch.tensor([abandoned.is_set() or bool(at_an_end)])

        tokens = self._network.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=max_tokens,
            do_sample=False,
            num_beams=1,
            stopping_criteria=[is_done],
        )
        written = tokens[0, prompt.shape[1] :]
        text = without_reasoning(self._tokenizer.decode(written, skip_special_tokens=True)).strip()
        if not text and len(written) == max_tokens:
            raise ModelError(f"the model {OUT_OF_TOKENS}")
        return text

    def probabilities(self, questions: Sequence[tuple[list[Message], Sequence[str]]]) -> list[list[float]]:
        import torch

        prompts = [self._encode(messages) for messages, _ in questions]
        columns = list(zip(*prompts, strict=False))[:-1]  # every prompt keeps a token of its own to run
        shared = next((n for n, column in enumerate(columns) if len(set(column)) > 1), len(columns))
        results = []
        with torch.inference_mode():
            # Kept for this call only: rounding depends on where a prompt is split, and a
            # result must not depend on what was asked before it.
            past = self._forward(prompts[0][:shared], None)[self._past] if shared else None
            for prompt, (_, answers) in zip(prompts, questions, strict=True):
                logits = self._forward(prompt[shared:], copy.deepcopy(past)).logits[0, -1]
                results.append(logits[self._first_tokens(answers)].float().softmax(0).tolist())
        return results

    def _forward(self, tokens: list[int], past: Any) -> Any:
        import torch

        return self._network(torch.tensor([tokens]), use_cache=True, logits_to_keep=1, **{self._past: past})

    def _first_tokens(self, answers: Sequence[str]) -> list[int]:
        tokens = [self._tokenizer.encode(answer, add_special_tokens=False)[0] for answer in answers]
        if len(set(tokens)) < len(tokens):
            raise ModelError(f"the model cannot tell the answers {list(answers)} apart by their first token")
        return tokens

    def _encode(self, messages: list[Message], room: int = 1) -> list[int]:
        plain = [{**message, "content": self._without_controls(message["content"])} for message in messages]
        # Choices are read from the first token, which must not be the start of the model's reasoning.
        text = self._tokenizer.apply_chat_template(
            plain, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        tokens: list[int] = self._tokenizer.encode(text, add_special_tokens=False)
        limit = getattr(self._network.config, "max_position_embeddings", None)
        if limit and len(tokens) + room > limit:
            raise ModelError(f"the conversation needs {len(tokens) + room} tokens; the model holds {limit}")
        return tokens

    def _without_controls(self, text: str) -> str:
        """Text that spells a control token could otherwise end its message and open another."""
        for token in self._control_tokens:
            text = text.replace(token, " ")
        return text
