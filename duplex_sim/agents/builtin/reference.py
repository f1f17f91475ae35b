"""The agents with known behaviour (`reference`, `silent` and `babbler`), and the VAD that built-ins use."""

import asyncio
import itertools
from typing import Annotated, Any

from pydantic import Field

from duplex_sim.agents.builtin import send_whole
from duplex_sim.agents.interface import Agent, Audio, Clear, Conversation, Line, Text
from duplex_sim.audio.samples import Samples
from duplex_sim.floor.spans import Span
from duplex_sim.models.synthesis import load_voice
from duplex_sim.speech import LOOK_BACK, SpeechTracker, without_pauses
from duplex_sim.timebase import RATE, TICK, from_ms

LOOK_EVERY = 4 * TICK
_SETTLE = from_ms(600)  # a later VAD query may still move a boundary that is this recent
_BOUNDARY_SLACK = from_ms(50)  # the most that such a boundary moves


class Listener:
    def __init__(self, lockstep: bool = False) -> None:
        self._tracker = SpeechTracker(lockstep=lockstep, speaker="user")
        self._latest = Span(0, 0)
        self._looked = self._rest_until = 0
        self.dealt_with = 0  # the agent has already reacted to speech before this position

    @property
    def now(self) -> int:
        return self._tracker.length

    def rest_before(self, moment: int) -> None:
        """Skips VAD queries until just before `moment`, since nothing needs deciding until then."""
        self._rest_until = moment - LOOK_EVERY - _BOUNDARY_SLACK

    def hear(self, frame: Samples) -> Span | None:
        """The user's latest new speech, which may still grow. The VAD is queried only every fourth frame."""
        self._tracker.feed(frame)
        if self.now % LOOK_EVERY or self.now < self._rest_until:
            return None
        news_from = self.dealt_with + _BOUNDARY_SLACK
        since, self._looked = max(news_from, self._looked + LOOK_EVERY - _SETTLE), self.now
        if recent := self._tracker.speech(since):
            start, end = recent[-1]
            is_long = start < since - LOOK_BACK // 2 and start < self._latest.end  # its start is out of view
            self._latest = Span(self._latest.start if is_long else start, end)
        if self._latest.end <= news_from:
            return None
        return Span(max(self._latest.start, self.dealt_with), self._latest.end)


AGENT_VOICE = "en_US-john-medium"

# They are about equally long. It gives them in turn, since saying one thing again and again is a fault.
_REPLIES = (
    "Thank you, I heard all of that, and I am now giving the same long answer "
    "that I give to everyone, so that there is plenty of time to talk over me.",
    "Here is another long answer, which has nothing to do with what you said, "
    "and which goes on, and on, for long enough that you can easily cut in well before it comes to an end.",
)
_BACKCHANNEL = "Mm-hm."
_SHORTEST_SILENCE = from_ms(120)  # any less may be the VAD lagging behind speech that goes on

Delay = Annotated[int, Field(ge=0)]


class SimulatedAgent(Agent):
    """A stand-in whose delays are set by rule. Its own compute is no part of what it simulates."""

    supports_lockstep = True
    max_conversations = None


class Reference(SimulatedAgent):
    """Hears through a VAD and answers after known delays. It ignores the prompt.

    endpoint_ms: the silence that ends the user's turn.
    reply_ms: from that endpoint to the first sound of the reply.
    yield_ms: from the start of a barge-in to silence.
    yields: false to talk on through any barge-in.
    ignore_ms: talk on through user speech that is shorter than this.
    backchannel_ms: say "mm-hm" this long into a pause; it must be less than endpoint_ms.
    text: its one reply, in place of the two that it gives in turn.
    """

    note = "It ignores the prompt and the words, and answers after fixed delays: a yardstick, not a model."

    def __init__(
        self,
        endpoint_ms: Delay = 500,
        reply_ms: Delay = 100,
        yield_ms: Delay = 300,
        yields: bool = True,
        ignore_ms: Delay = 0,
        backchannel_ms: Delay | None = None,
        text: Annotated[str, Field(pattern=r"\w")] | None = None,
        voice: str = AGENT_VOICE,
    ) -> None:
        if backchannel_ms is not None and backchannel_ms >= endpoint_ms:
            raise ValueError(f"backchannel_ms must be less than endpoint_ms, which is {endpoint_ms}.")
        self.endpoint, self.reply_delay = from_ms(endpoint_ms), from_ms(reply_ms)
        self.yield_delay = from_ms(yield_ms) if yields else None
        self.ignore = from_ms(ignore_ms)
        self.backchannel_delay = None if backchannel_ms is None else from_ms(backchannel_ms)
        self.replies, self.voice = (text,) if text else _REPLIES, load_voice(voice)

    async def load(self) -> None:
        self.sounds = {
            text: without_pauses(await asyncio.to_thread(self.voice.say, text))
            for text in (*self.replies, _BACKCHANNEL)
        }

    def open(self, line: Line) -> Conversation:
        return _ReferenceConversation(line, self)


class _ReferenceConversation(Conversation):
    """Decides at the last VAD query before each deadline, and has the line deliver on the exact sample."""

    def __init__(self, line: Line, agent: Reference) -> None:
        super().__init__(line)
        self._agent = agent
        self._listener = Listener(line.lockstep)
        self._replies = itertools.cycle(agent.replies)
        self._reply_end = 0
        self._acknowledged = 0  # user speech before this has had its backchannel

    async def hear(self, frame: Samples) -> None:
        if (user := self._listener.hear(frame)) is None:
            return
        if self._listener.now < self._reply_end:
            self._handle_barge_in(user)
        else:
            self._handle_pause(user)

    def _handle_barge_in(self, user: Span) -> None:
        agent = self._agent
        if agent.yield_delay is None or user.length < agent.ignore:
            if self._is_quiet_until(user, user.end + agent.endpoint):
                self._listener.dealt_with = user.end
        elif self._is_near(stop := user.start + agent.yield_delay):
            self.line.send(Clear(), self._ms_until(stop))
            self._reply_end = 0
        else:
            self._listener.rest_before(min(stop, self._reply_end))

    def _handle_pause(self, user: Span) -> None:
        agent = self._agent
        if self._is_quiet_until(user, start := user.end + agent.endpoint + agent.reply_delay):
            self._listener.dealt_with = user.end
            self._reply_end = max(start, self._listener.now) + self._say_at(start, next(self._replies))
        elif (
            agent.backchannel_delay is not None
            and user.start >= self._acknowledged
            and self._is_quiet_until(user, start := user.end + agent.backchannel_delay)
        ):
            self._acknowledged = user.end
            self._say_at(start, _BACKCHANNEL)
        elif agent.backchannel_delay is None:
            self._listener.rest_before(user.end + agent.endpoint + agent.reply_delay)

    def _is_near(self, moment: int) -> bool:
        return moment < self._listener.now + LOOK_EVERY

    def _is_quiet_until(self, user: Span, moment: int) -> bool:
        return self._is_near(moment) and self._listener.now - user.end >= _SHORTEST_SILENCE

    def _say_at(self, moment: int, text: str) -> int:
        sound = self._agent.sounds[text]
        send_whole(self.line, text, sound, self._ms_until(moment))
        return len(sound)

    def _ms_until(self, moment: int) -> float:
        return max(0, moment - self._listener.now) * 1000 / RATE

    def details(self) -> dict[str, Any]:
        return {"models": {self._agent.voice.name: self._agent.voice.hash}}


_BABBLE = "and then there is always one more thing to mention before we move along to another matter"


class Silent(SimulatedAgent):
    """Never makes a sound."""

    note = "A baseline that never speaks."

    def open(self, line: Line) -> Conversation:
        return Conversation(line)


class Babbler(SimulatedAgent):
    """Speaks without a pause from start to end."""

    continuous = True
    note = "A baseline that never stops speaking."

    async def load(self) -> None:
        sound = await asyncio.to_thread(lambda: load_voice(AGENT_VOICE).say(_BABBLE))
        self._sound = without_pauses(sound)

    def open(self, line: Line) -> Conversation:
        return _Babbling(line, self._sound)


class _Babbling(Conversation):
    def __init__(self, line: Line, sound: Samples) -> None:
        super().__init__(line)
        self._sound = sound
        self._ahead = 0  # samples sent but not yet played

    async def start(self) -> None:
        self._keep_talking()

    async def hear(self, frame: Samples) -> None:
        self._ahead -= len(frame)
        self._keep_talking()

    def _keep_talking(self) -> None:
        if self._ahead < RATE:
            self.line.send(Text(f" {_BABBLE}"))
            self.line.send(Audio(self._sound))
            self._ahead += len(self._sound)
