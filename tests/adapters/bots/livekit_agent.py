"""An agent in the shape of LiveKit's starter, with stand-in models and otherwise default settings."""

import asyncio
import json
import sys
import time

import stand_ins
from livekit import agents, api, rtc
from livekit.agents import Agent, AgentServer, AgentSession, RunContext, function_tool, llm, stt, tts

HUMAN = "tel:+12025550199"
OPTIONS = agents.DEFAULT_API_CONNECT_OPTIONS


class Recogniser(stt.STT):
    def __init__(self):
        super().__init__(capabilities=stt.STTCapabilities(streaming=False, interim_results=False))

    async def _recognize_impl(self, buffer, **_):
        await asyncio.sleep(stand_ins.delay_s("recognition"))
        frame = rtc.combine_audio_frames(buffer)
        text = stand_ins.recognise(bytes(frame.data), frame.sample_rate)
        return stt.SpeechEvent(
            stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=[stt.SpeechData("en", text)]
        )


class Voice(tts.TTS):
    def __init__(self):
        super().__init__(
            capabilities=tts.TTSCapabilities(streaming=False), sample_rate=24_000, num_channels=1
        )

    def synthesize(self, text, *, conn_options=OPTIONS):
        return Speech(tts=self, input_text=text, conn_options=conn_options)


class Speech(tts.ChunkedStream):
    async def _run(self, output):
        if stand_ins.settings().get("voice_fails"):
            raise agents.APIStatusError("The key was refused.", status_code=401, retryable=False)
        await asyncio.sleep(stand_ins.delay_s("synthesis"))
        output.initialize(request_id="speech", sample_rate=24_000, num_channels=1, mime_type="audio/pcm")
        output.push(stand_ins.voice(self.input_text))


class Model(llm.LLM):
    def chat(self, *, chat_ctx, tools=None, conn_options=OPTIONS, **_):
        return Answer(self, chat_ctx=chat_ctx, tools=tools or [], conn_options=conn_options)


class Answer(llm.LLMStream):
    async def _run(self):
        await asyncio.sleep(stand_ins.delay_s("model"))
        items = self._chat_ctx.items
        said = [item.text_content for item in items if item.type == "message" and item.role == "user"]
        booked = [item.output for item in items if item.type == "function_call_output"]
        move = stand_ins.CONFIRMATIONS[booked[0]] if booked else stand_ins.next_move(said)
        if isinstance(move, str):
            delta = llm.ChoiceDelta(role="assistant", content=move)
        else:
            call = llm.FunctionToolCall(name="book", arguments=json.dumps(move), call_id="call-1")
            delta = llm.ChoiceDelta(role="assistant", tool_calls=[call])
        self._event_ch.send_nowait(llm.ChatChunk(id="answer", delta=delta))


class Receptionist(Agent):
    async def on_enter(self):
        if stand_ins.settings().get("greets", True):
            self.session.generate_reply()

    @function_tool
    async def book(self, context: RunContext, day: str, name: str):
        """Books a table."""
        job = agents.get_job_context()
        await asyncio.sleep(stand_ins.delay_s("tools"))
        if stand_ins.settings().get("lists_participants"):
            json.dumps((await job.api.room.list_participants(None)).participants)
        transfer = api.TransferSIPParticipantRequest(transfer_to=HUMAN)

        async def delete_room():
            await job.delete_room()

        ways = {
            "delete_room": job.delete_room,
            "api": lambda: job.api.room.delete_room(None),
            "job": job.shutdown,
            "job_then_room": lambda: (job.add_shutdown_callback(delete_room), job.shutdown()),
            "session": self.session.shutdown,
            "transfer": lambda: job.transfer_sip_participant(self.session.room_io.linked_participant, HUMAN),
            "transfer_api": lambda: job.api.sip.transfer_sip_participant(transfer),
        }
        end = ways[stand_ins.settings().get("ends", "delete_room")]
        if stand_ins.settings().get("ends_early"):
            asyncio.get_running_loop().call_later(0.6, end)
        else:
            context.speech_handle.add_done_callback(lambda _: end())
        return day


server = AgentServer()


@server.rtc_session()
async def entrypoint(ctx):
    settings, options = stand_ins.settings(), {}
    assert sys.stdin.read() == ""  # on Windows, a pending read of the real input would hang imports
    if settings.get("dials"):
        number = json.loads(ctx.job.metadata)["number"]
        request = api.CreateSIPParticipantRequest(sip_call_to=number, participant_identity="callee")
        await ctx.api.sip.create_sip_participant(request)
        await ctx.wait_for_participant(identity="callee", kind=rtc.ParticipantKind.PARTICIPANT_KIND_SIP)
    if "delays_s" in settings:  # each stage begins only when the one before it has ended
        endpointing = {"min_delay": 0.8 + stand_ins.delay_s("endpointing")}
        options["turn_handling"] = {
            "turn_detection": "vad",
            "endpointing": endpointing,
            "preemptive_generation": {"enabled": False},
        }
    session, keys = AgentSession(stt=Recogniser(), llm=Model(), tts=Voice(), **options), []

    @ctx.room.on("sip_dtmf_received")
    def on_key(key):
        keys.append(key.digit)
        if key.digit == "#":
            session.generate_reply(user_input="".join(keys))

    @session.on("agent_state_changed")
    def show(event):
        print(f"state {event.new_state} {time.monotonic()}", flush=True)

    room = agents.room_io.RoomOptions(delete_room_on_close=settings.get("delete_room_on_close", False))
    await session.start(agent=Receptionist(instructions="Book tables."), room=ctx.room, room_options=room)
    await ctx.connect()
    caller = await ctx.wait_for_participant(kind=rtc.ParticipantKind.PARTICIPANT_KIND_SIP)
    await session.room_io.wait_for_ready()
    assert (
        session.room_io.linked_participant.attributes["sip.phoneNumber"]
        == caller.attributes["sip.phoneNumber"]
    )


if __name__ == "__main__":
    agents.cli.run_app(server)
