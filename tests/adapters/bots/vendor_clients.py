"""Holds one call through a vendor's own client, and prints what the client understood as JSON.

Usage: vendor_clients.py elevenlabs|deepgram|plivo ARGUMENT. It runs under the Python that has these packages.
"""

import json
import sys
import threading

PROMPT = "Be brief."


def elevenlabs(address):
    from elevenlabs import ElevenLabs
    from elevenlabs.conversational_ai import conversation as api

    seen, over = [], threading.Event()

    class Audio(api.AudioInterface):
        def start(self, input_callback):
            input_callback(bytes(640))

        def stop(self):
            over.set()

        def output(self, audio):
            seen.append(["audio", len(audio) // 2])

        def interrupt(self):
            seen.append(["clear"])

    def book(parameters):
        seen.append(["tool", parameters["day"]])
        return '{"table": 12}'

    (tools := api.ClientTools()).register("book", book)
    call = api.Conversation(
        ElevenLabs(base_url=f"http://{address}"),
        "agent_1",
        requires_auth=False,
        audio_interface=Audio(),
        config=api.ConversationInitiationData(None, {"agent": {"prompt": {"prompt": PROMPT}}}),
        client_tools=tools,
        callback_agent_response=lambda text: seen.append(["text", text]),
    )
    call.start_session()
    over.wait(60)
    return seen


def deepgram(address, settings):
    """It sends our own adapter's settings, after they have passed through its types."""
    from deepgram import DeepgramClient, DeepgramClientEnvironment
    from deepgram.agent.v1 import types

    here = DeepgramClientEnvironment(
        **dict.fromkeys(("base", "production", "agent", "agent_rest"), f"ws://{address}")
    )
    seen = []
    with DeepgramClient(api_key="not-a-real-key", environment=here).agent.v1.connect() as call:
        call.send_settings(types.AgentV1Settings.model_validate_json(settings))
        call.send_media(bytes(960))
        for message in call:
            match message:
                case bytes():
                    seen.append(["audio", len(message) // 2])
                case types.AgentV1ConversationText():
                    seen.append(["text", message.content])
                case types.AgentV1UserStartedSpeaking():
                    seen.append(["clear"])
                case types.AgentV1FunctionCallRequest(functions=[function]):
                    seen.append(["tool", json.loads(function.arguments)["day"]])
                    result = {"id": function.id, "name": function.name, "content": '{"table": 12}'}
                    call.send_function_call_response(types.AgentV1SendFunctionCallResponse(**result))
            if not isinstance(message, bytes):
                type(message).model_validate(message.dict())  # the client itself does not check
    return seen


def plivo(messages):
    from plivo_stream import types

    kinds = {
        "start": "Start",
        "media": "Media",
        "dtmf": "Dtmf",
        "playedStream": "PlayedStream",
        "clearedAudio": "ClearedAudio",
    }
    parse = lambda each: getattr(types, kinds[each["event"]] + "Event").model_validate(each, strict=True)  # noqa: E731
    return sorted({parse(each).event for each in json.loads(messages)})


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
