"""A bot in the shape that `pipecat init` gives, under Pipecat's own runner, with stand-in services.

Its VAD, turn detector, context, tool calling and transports are Pipecat's own.
"""

import asyncio

import stand_ins
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADParams
from pipecat.frames.frames import (
    EndWorkerFrame,
    FunctionCallFromLLM,
    LLMContextFrame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMRunFrame,
    LLMTextFrame,
    TranscriptionFrame,
    TTSAudioRawFrame,
)
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.dtmf_aggregator import DTMFAggregator
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.frameworks.rtvi import RTVIObserverParams
from pipecat.runner.utils import create_transport
from pipecat.serializers.protobuf import ProtobufFrameSerializer
from pipecat.services.llm_service import LLMService
from pipecat.services.stt_service import SegmentedSTTService
from pipecat.services.tts_service import TTSService
from pipecat.transports.base_transport import TransportParams
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams
from pipecat.workers.runner import WorkerRunner


class Timed:
    """The stand-ins report their metrics at the same points as Pipecat's own services."""

    def can_generate_metrics(self):
        return True


class Recogniser(Timed, SegmentedSTTService):
    wants_wav_segments = False

    async def run_stt(self, audio):
        await self.start_processing_metrics()
        await asyncio.sleep(stand_ins.delay_s("recognition"))
        text = stand_ins.recognise(audio, self.sample_rate)
        await self.stop_processing_metrics()
        if text:
            yield TranscriptionFrame(text, "caller", "")


class Voice(Timed, TTSService):
    def __init__(self, word_times):
        super().__init__(
            push_start_frame=True, push_stop_frames=True, push_text_frames=not word_times, sample_rate=24_000
        )
        self.word_times, self.spoken_s = word_times, {}

    async def run_tts(self, text, context_id):
        await asyncio.sleep(stand_ins.delay_s("synthesis"))
        audio, words = stand_ins.voice(text), text.split()
        if self.word_times:
            start_s, length_s = self.spoken_s.get(context_id, 0), len(audio) / 48_000
            times = [(word, start_s + length_s * at / (len(words) + 1)) for at, word in enumerate(words)]
            self.spoken_s[context_id] = start_s + length_s
            await self.add_word_timestamps(times, context_id)
        yield TTSAudioRawFrame(audio, 24_000, 1, context_id=context_id)


class Receptionist(Timed, LLMService):
    booked = None

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if not isinstance(frame, LLMContextFrame):
            return await self.push_frame(frame, direction)
        said = [message["content"] for message in frame.context.get_messages() if message["role"] == "user"]
        move = stand_ins.CONFIRMATIONS[self.booked] if self.booked else stand_ins.next_move(said)
        await self.push_frame(LLMFullResponseStartFrame())
        await self.start_ttfb_metrics()
        await asyncio.sleep(stand_ins.delay_s("model"))
        await self.stop_ttfb_metrics()
        if isinstance(move, str):
            await self.push_frame(LLMTextFrame(move))
        else:
            await self.run_function_calls([FunctionCallFromLLM("book", "call-1", move, frame.context)])
        await self.push_frame(LLMFullResponseEndFrame())
        if self.booked:
            await self.push_frame(EndWorkerFrame())


async def run_bot(transport, runner_args, settings, on_phone=False):
    llm, context = Receptionist(), LLMContext()

    async def book(params):
        await asyncio.sleep(stand_ins.delay_s("tools"))
        llm.booked = params.arguments["day"]
        if settings.get("tool_fails"):
            raise RuntimeError("The diary is locked.")
        await params.result_callback({"table": 12})

    llm.register_function("book", book)
    vad = VADParams(stop_secs=VADParams().stop_secs + stand_ins.delay_s("endpointing"))
    user, assistant = LLMContextAggregatorPair(
        context, user_params=LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer(params=vad))
    )
    stages = [DTMFAggregator(), Recogniser(), user, llm, Voice(settings.get("word_times", False))]
    reports = RTVIObserverParams(function_call_report_level={"*": "full"})
    worker = PipelineWorker(
        Pipeline([transport.input(), *stages, transport.output(), assistant]),
        params=PipelineParams(enable_metrics=True, enable_usage_metrics=True),
        rtvi_observer_params=None if settings.get("hides_tools") else reports,
    )
    runner = WorkerRunner(handle_sigint=runner_args.handle_sigint)
    await runner.add_workers(worker)

    async def greet(*_):
        if settings.get("greets", True):
            await worker.queue_frames([LLMRunFrame()])

    if on_phone:  # which has no RTVI client
        transport.add_event_handler("on_client_connected", greet)
    else:
        worker.rtvi.add_event_handler("on_client_ready", greet)

    @transport.event_handler("on_client_disconnected")
    async def leave(*_):
        await runner.cancel()

    await runner.run()


async def bot(runner_args):
    settings, audio = stand_ins.settings(), {"audio_in_enabled": True, "audio_out_enabled": True}
    transports = {"webrtc": lambda: TransportParams(**audio)}
    if not settings.get("only_webrtc"):
        transports["websocket"] = lambda: FastAPIWebsocketParams(
            **audio, serializer=ProtobufFrameSerializer()
        )
    await run_bot(await create_transport(runner_args, transports), runner_args, settings)


if __name__ == "__main__":
    from pipecat.runner.run import main

    main()
