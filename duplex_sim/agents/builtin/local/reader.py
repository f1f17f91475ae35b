"""The floor policy that `local` reads from its prompt, and the reader that asks a hosted model for it."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from duplex_sim.models.chat import ChatModel, ModelError
from duplex_sim.models.chat.interface import Form

Pauses = Literal["step_in", "usual", "wait"]
Acknowledging = Literal["never", "when_asked", "in_pauses"]
Ending = Literal["unfinished", "statement", "question"]

QUICKEST_MS = 400  # an utterance is known to be over only after 300 ms of silence

_WAIT_MS: dict[Pauses, dict[Ending, int]] = {
    "step_in": {"unfinished": 500, "statement": 500, "question": 500},
    "usual": {"unfinished": 2000, "statement": 700, "question": 700},
    "wait": {"unfinished": 8000, "statement": 1800, "question": 900},
}


class FloorPolicy(BaseModel, frozen=True):
    """The defaults are for a prompt that says nothing."""

    pauses: Pauses = "usual"
    pause_s: float | None = None  # the time that the prompt names: a least one to wait, or a most to step in
    acknowledges: Acknowledging = "never"
    cuts_in_for: tuple[str, ...] = ()
    yields: bool = True
    reads_back: bool = False
    # The agent's options, which override the rest.
    endpoint_ms: int | None = None
    barge_in_ms: int | None = None

    def wait_ms(self, ending: Ending) -> int:
        """The silence after which the agent takes the turn."""
        if self.endpoint_ms is not None:
            return self.endpoint_ms
        usual = _WAIT_MS[self.pauses][ending]
        if self.pause_s is None or ending == "question":
            return usual
        if self.pauses == "wait":  # a named time is a minimum, so stay well clear of it
            return round(self.pause_s * (2000 if ending == "unfinished" else 1250))
        half = max(QUICKEST_MS, round(self.pause_s * 500))
        return half if ending == "unfinished" else min(half, usual)

    def in_words(self) -> dict[str, str]:
        """As the report shows it."""
        unfinished, statement, question = (f"{self.wait_ms(each) / 1000:g} s" for each in _WAIT_MS["usual"])
        barge_in = "stops, unless it is a backchannel" if self.yields else "talks on"
        if self.barge_in_ms is not None:
            barge_in = f"stops after {self.barge_in_ms} ms"
        return {
            "Waits": f"{unfinished} in mid-sentence, {statement} after a statement, "
            f"{question} after a question",
            "Acknowledges": self.acknowledges.replace("_", " "),
            "Cuts in": "; ".join(self.cuts_in_for) or "never",
            "On a barge-in": barge_in,
            "Reads back": "details" if self.reads_back else "nothing",
        }


SpeechKind = Literal["check_in", "details", "other"]


@dataclass(frozen=True)
class PromptReading:
    policy: FloorPolicy
    for_replies: str  # the part of the prompt that the chat model is given
    failure: str | None = None  # why the policy is only the default one


class _PolicyForm(BaseModel):
    pauses: Pauses = Field(
        description="When the user stops in mid-thought, should the agent step in at once, or wait? "
        "usual if nothing points either way."
    )
    pause_ms: int = Field(description="How long the prompt says to wait, or to step in within. 0 if unsaid.")
    acknowledges: Acknowledging = Field(
        description="When should it say a brief 'mm-hm'? when_asked: if the user checks that it is following."
    )
    cuts_in_for: str = Field(
        description="What it should interrupt the user for, one reason on each line. Empty if it should not."
    )
    yields: bool = Field(description="Should it stop when the user speaks over it?")
    reads_back: bool = Field(description="Should it repeat details that the user gives, to confirm them?")


class _FinishedForm(BaseModel):
    finished: bool = Field(description="Has the speaker finished their sentence? Ignore the punctuation.")


class _KindForm(BaseModel):
    kind: SpeechKind = Field(
        description="check_in: it only checks that the listener is there or following. "
        "details: it gives numbers, names, items or the like to be taken down."
    )


class _CutInForm(BaseModel):
    reason: int = Field(description="The number of the reason that these words meet. 0 if none.")


_READ_PROMPT = (
    "You are given a voice agent's system prompt. Work out how that agent should take turns. Follow its "
    "rules, unless one would put somebody in danger. Where it gives none, go by what suits its role."
)
_FOLLOW_SPEECH = "You are given a speech recogniser's transcript of what a user has just said."


class EndpointReader:
    """An answer that does not fit its form counts as no answer, since the model may still reply well."""

    def __init__(self, chat: ChatModel) -> None:
        self._chat = chat

    async def load(self) -> None:
        """The chat model is loaded by its owner."""

    def revisions(self) -> dict[str, str | None]:
        return {self._chat.name: self._chat.revision}

    async def read(self, prompt: str) -> PromptReading:
        if (form := await self._ask(_READ_PROMPT, prompt, _PolicyForm)) is None:
            return PromptReading(FloorPolicy(), prompt, "the model gave no usable reading of the prompt")
        policy = FloorPolicy(
            pauses=form.pauses,
            pause_s=form.pause_ms / 1000 if form.pause_ms > 0 and form.pauses != "usual" else None,
            acknowledges=form.acknowledges,
            cuts_in_for=tuple(line.strip() for line in form.cuts_in_for.splitlines() if line.strip()),
            yields=form.yields,
            reads_back=form.reads_back,
        )
        return PromptReading(policy, prompt)

    async def is_finished(self, said: str) -> bool:
        form = await self._ask(_FOLLOW_SPEECH, said, _FinishedForm)
        return form.finished if form else True

    async def kind_of(self, sentence: str) -> SpeechKind:
        form = await self._ask(_FOLLOW_SPEECH, sentence, _KindForm)
        return form.kind if form else "other"

    async def reason_to_cut_in(self, reasons: tuple[str, ...], said: str) -> str | None:
        numbered = dict(enumerate(reasons, start=1))
        listed = "\n".join(f"{number}. {reason}" for number, reason in numbered.items())
        form = await self._ask(f"{_FOLLOW_SPEECH} The reasons to interrupt are:\n{listed}", said, _CutInForm)
        return numbered.get(form.reason) if form else None

    async def _ask(self, task: str, material: str, form: type[Form]) -> Form | None:
        try:
            return await self._chat.fill(task, material, form)
        except ModelError as error:
            if error.blame != "request":
                raise
            return None
