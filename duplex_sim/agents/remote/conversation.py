"""What every conversation over a network shares: opening it, and ending it by a hang-up or a failure.

RemoteConversation ─┬─ MessageConversation ─┬─ SocketConversation   (websocket.py)
                    │                       └─ WebRtcConversation   (webrtc.py), which is paced too
                    └─ PacedConversation    (rtp.py)
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from duplex_sim.agents.interface import Conversation, Failure, HangUp, Line, Transfer
from duplex_sim.agents.remote.agent import RemoteAgent
from duplex_sim.agents.remote.failures import as_malformed, malformed, quote
from duplex_sim.agents.remote.limits import Allowance
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError, Unreachable

Message = str | bytes | Mapping[str, Any]  # a mapping is sent as JSON


class RemoteConversation(Conversation, ABC):
    """Each conversation has a connection of its own."""

    def __init__(self, line: Line, agent: RemoteAgent) -> None:
        super().__init__(line)
        self.agent, self.allowance = agent, Allowance()
        self.failure: AgentError | None = None
        self.reached = False  # whether the server has answered; a failure before that is not the agent's
        self.ended = False  # whether the call is over, so that the server is sent nothing and owes nothing

    @abstractmethod
    async def connect(self) -> None:
        """Sets `reached`, and returns when the server is ready for audio. May raise RateLimited."""

    @abstractmethod
    async def disconnect(self) -> None:
        """This is also called before the first `connect`, and after one that failed."""

    @abstractmethod
    async def send_audio(self, frame: Samples) -> None: ...

    def explain_start(self, error: AgentError) -> AgentError:
        """Lets a protocol name the likely cause when a conversation could not begin."""
        return error

    def hang_up(self, transfer: Transfer | None = None) -> None:
        """The agent has left the call."""
        if not (self.ended or self.failure):
            self.ended = True
            self.line.send(transfer or HangUp())

    def fail(self, error: Exception) -> None:
        """Any exception but an AgentError means a malformed message."""
        if not (self.ended or self.failure):
            self.failure = error if isinstance(error, AgentError) else malformed(error)
            self.line.send(Failure(self.failure))

    async def start(self) -> None:
        async def begin() -> None:
            await self.disconnect()  # after a try that found the server busy
            with as_malformed():
                await self.connect()

        try:
            await self.agent.with_retries(begin)
        except Unreachable:
            raise
        except AgentError as error:
            raise self.explain_start(error if self.reached else Unreachable(str(error))) from None

    async def hear(self, frame: Samples) -> None:
        if not self.ended:
            self.allowance.add_frame()
            await self.send_audio(frame)

    async def close(self) -> None:
        self.ended = True
        await self.disconnect()


class MessageConversation(RemoteConversation):
    """A conversation with a channel for messages. A protocol written on it runs over WebSocket or WebRTC."""

    is_ready = False  # `on_message` sets this when the server says that it is ready for audio

    # What a protocol supplies.

    def opening(self) -> Sequence[Message]:
        return ()

    async def handshake(self) -> None:
        """Returns when the server is ready for audio. May raise RateLimited."""
        for message in self.opening():
            await self.send(message)
        while not self.is_ready:
            self.on_message(await self.receive())

    @abstractmethod
    def on_message(self, message: str | bytes) -> None:
        """Called as each message arrives. AgentError fails the case; any other exception means malformed."""

    def server_error(self, words: object) -> AgentError:
        """An error that comes before the server is ready is about our settings, so it is not the agent's."""
        if self.is_ready:
            return AgentError(f"The server reported an error ({quote(words)}). Check its log.")
        return Unreachable(f"The server rejected the session ({quote(words)}). Check the options and key.")

    # What a transport supplies.

    @abstractmethod
    async def send(self, message: Message) -> None: ...

    @abstractmethod
    def post(self, message: Message) -> None:
        """Sends in order and without waiting, for code such as `on_message` that cannot wait."""

    @abstractmethod
    async def receive(self) -> str | bytes:
        """For the handshake only. Afterwards messages go to `on_message`."""
