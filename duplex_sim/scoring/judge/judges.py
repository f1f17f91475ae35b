"""The judges that `--judge` can name: a rubric, and a way to ask it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from duplex_sim.errors import InputError, suggest
from duplex_sim.scoring.judge import rubric, small_rubric
from duplex_sim.scoring.judge.asking import ChoiceAsker, FormAsker
from duplex_sim.scoring.judge.dialogue import Dialogue
from duplex_sim.scoring.judge.judgement import Judgement
from duplex_sim.spec import Spec, redact
from duplex_sim.speech.language import ChatError, ChatModel, EndpointChat, LocalChat


class Judge(ABC):
    name: str  # the spec, without secrets
    indicative: bool
    _chat: ChatModel

    @abstractmethod
    def key(self, dialogue: Dialogue) -> str:
        """A digest of the model, the endpoint and the whole prompt, so a reworded rubric has new keys."""

    async def judge(self, dialogue: Dialogue) -> Judgement:
        """Unscored when the model gives no usable answer. Raises InputError if it cannot be loaded."""
        try:
            fields = await self._assess(dialogue)
        except ChatError as error:
            fields = {"failure": redact(str(error))}
        return Judgement(judge=self.name, indicative=self.indicative, **fields)

    async def close(self) -> None:
        await self._chat.close()

    @abstractmethod
    async def _assess(self, dialogue: Dialogue) -> dict[str, Any]:
        """The fields of a Judgement that depend on the dialogue."""


class EndpointJudge(Judge):
    name = "openai"
    indicative = False

    def __init__(
        self,
        model: str = "gpt-4o",
        url: str | None = None,
        timeout_s: float = 90,
        tries: int = 4,
        concurrency: int = 8,
    ) -> None:
        self._chat = chat = EndpointChat(model, url, timeout_s, retries=max(0, tries - 1))
        self._asker = FormAsker(chat, tries, concurrency)

    def key(self, dialogue: Dialogue) -> str:
        return self._asker.key(*rubric.request(dialogue))

    async def _assess(self, dialogue: Dialogue) -> dict[str, Any]:
        answer = await self._asker.ask(*rubric.request(dialogue))
        return {**answer.value.model_dump(), "revision": answer.revision}


class LocalJudge(Judge):
    name = "local"
    indicative = True

    def __init__(self, model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct") -> None:
        self._chat = chat = LocalChat(model)
        self._asker = ChoiceAsker(chat)

    def key(self, dialogue: Dialogue) -> str:
        return self._asker.key(*small_rubric.request(dialogue))

    async def _assess(self, dialogue: Dialogue) -> dict[str, Any]:
        answer = await self._asker.ask(*small_rubric.request(dialogue))
        return {**small_rubric.ratings(dialogue, answer.value), "revision": answer.revision}


_JUDGES: dict[str, Callable[..., Judge]] = {"openai": EndpointJudge, "local": LocalJudge}


def make_judge(spec: str) -> Judge:
    """Checks the options, the key and the extra, but loads nothing and contacts nobody."""
    parsed = Spec.parse(spec)
    if parsed.name not in _JUDGES:
        name, _, rest = parsed.name.partition(":")
        if name in _JUDGES and rest:
            raise InputError(f"A judge's options are written key=value, as in {name}:model=NAME.")
        raise InputError(f"There is no judge '{redact(parsed.name)}'. {suggest(name, _JUDGES)}")
    judge = parsed.build(_JUDGES[parsed.name])
    judge.name = str(parsed)
    return judge
