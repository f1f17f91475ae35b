"""The model that a spec such as `--judge` names: asked each question once, and left alone if it fails."""

import asyncio
import contextlib
import weakref
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from duplex_sim.errors import InputError, suggest
from duplex_sim.models.chat.endpoint import EndpointChat
from duplex_sim.models.chat.interface import ChatModel, Form, Message
from duplex_sim.models.chat.local import LocalChat
from duplex_sim.models.failures import CircuitBreaker
from duplex_sim.spec import Spec, redact
from duplex_sim.storage import cache_dir, digest, write_atomically

T = TypeVar("T")

DEFAULT_ENDPOINT_MODEL = "gpt-5.5-2026-04-23"  # a dated snapshot, so that scores do not drift


class ModelOutput(BaseModel, Generic[T]):
    value: T
    revision: str | None  # of the model that gave it


class LanguageModel:
    """A ChatModel's `reply` and `fill`, through a cache. It is on disk only for a pinned model."""

    def __init__(self, chat: ChatModel, concurrency: int, indicative: bool, max_tokens: int = 120) -> None:
        self._max_tokens = max_tokens  # of a reply, unless it is asked for with a limit of its own
        self.chat = chat
        self.indicative = indicative  # too small to rely on
        self._concurrency, self._slots = concurrency, asyncio.Semaphore(concurrency)
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._breaker = CircuitBreaker()
        self._answers: dict[str, Any] = {}  # by key: those that are not kept on disk

    async def reply(self, messages: list[Message], max_tokens: int | None = None) -> ModelOutput[str]:
        max_tokens = max_tokens or self._max_tokens
        key = digest(self.chat.identity, messages, max_tokens)
        return await self._once(key, str, lambda: self.chat.reply(messages, max_tokens))

    async def fill(
        self, task: str, material: str, form: type[Form], is_private: bool = False
    ) -> ModelOutput[Form]:
        """The answer about private material may quote it, and so is kept out of the cache."""
        key = self.key(task, material, form)
        return await self._once(key, form, lambda: self.chat.fill(task, material, form), is_private)

    def key(self, task: str, material: str, form: type[BaseModel]) -> str:
        return digest(self.chat.identity, task, material, form.model_json_schema())

    async def close(self) -> None:
        self._slots = asyncio.Semaphore(self._concurrency)  # it belongs to the loop that first waited on it
        await self.chat.close()

    async def _once(
        self, key: str, kind: type[T], ask: Callable[[], Awaitable[T]], is_private: bool = False
    ) -> ModelOutput[T]:
        path = cache_dir("judge") / f"{key}.json"
        stored = ModelOutput[kind]  # type: ignore[valid-type]  # pydantic needs the class at run time
        is_pinned = self.chat.is_pinned  # Read it first, as the key was: asking may download a local model.
        async with self._locks.setdefault(key, asyncio.Lock()):
            output: ModelOutput[T] | None = self._answers.get(key)
            if is_pinned and not output:
                with contextlib.suppress(OSError, ValidationError):  # absent or damaged
                    output = stored.model_validate_json(await asyncio.to_thread(path.read_bytes))
                    self._breaker.has_answered = True
            if output:
                return output
            async with self._slots:
                with self._breaker.request():
                    output = stored(value=await ask(), revision=self.chat.revision)
            if is_private or not is_pinned:
                self._answers[key] = output
            else:
                with contextlib.suppress(OSError):  # a full or read-only cache must not cost the answer
                    await asyncio.to_thread(write_atomically, path, output.model_dump_json())
            return output


def language_model(spec: str, endpoint_model: str = DEFAULT_ENDPOINT_MODEL) -> LanguageModel:
    """From `openai:...` or `local:...`. Checks the options, the key and the extra, but contacts nobody."""

    def endpoint(
        model: str = endpoint_model,
        url: str | None = None,
        timeout_s: float = 90,
        tries: int = 4,
        concurrency: int = 8,
        max_tokens: int = 4000,  # a reasoning model's thoughts count against this
        revision: str = "",
    ) -> LanguageModel:
        if min(tries, concurrency, max_tokens) < 1:
            raise InputError("tries, concurrency and max_tokens must each be 1 or more.")
        chat = EndpointChat(model, url, timeout_s, tries - 1, pin=revision)
        return LanguageModel(chat, concurrency, False, max_tokens)

    def local(model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct") -> LanguageModel:
        return LanguageModel(LocalChat(model), concurrency=1, indicative=True)

    kinds: dict[str, Callable[..., LanguageModel]] = {"openai": endpoint, "local": local}
    parsed = Spec.parse(spec)
    if parsed.name not in kinds:
        name, _, rest = parsed.name.partition(":")
        if name in kinds and rest:
            raise InputError(f"A model's options are written key=value, as in {name}:model=NAME.")
        raise InputError(f"There is no kind of model called '{redact(parsed.name)}'. {suggest(name, kinds)}")
    return parsed.build(kinds[parsed.name])
