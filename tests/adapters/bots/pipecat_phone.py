"""The bot of pipecat_runner.py on a phone line: Pipecat's runner, webhooks and carriers' serializers."""

import stand_ins
from pipecat.runner.utils import parse_telephony_websocket
from pipecat.serializers.exotel import ExotelFrameSerializer
from pipecat.serializers.plivo import PlivoFrameSerializer
from pipecat.serializers.telnyx import TelnyxFrameSerializer
from pipecat.serializers.twilio import TwilioFrameSerializer
from pipecat.serializers.vonage import VonageFrameSerializer
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams, FastAPIWebsocketTransport
from pipecat_runner import run_bot


async def serializer_for(websocket):
    if websocket.query_params.get("carrier") == "vonage":  # Pipecat's runner does not detect this one
        return VonageFrameSerializer()
    carrier, call = await parse_telephony_websocket(websocket)
    if carrier == "exotel":
        return ExotelFrameSerializer(call["stream_id"])
    kind = {"twilio": TwilioFrameSerializer, "telnyx": TelnyxFrameSerializer, "plivo": PlivoFrameSerializer}[
        carrier
    ]
    encodings = [call["outbound_encoding"]] * 2 if carrier == "telnyx" else []
    # Left on, as `create_transport` leaves it, this would call the carrier's API at the end of each call.
    return kind(call["stream_id"], *encodings, params=kind.InputParams(auto_hang_up=False))


async def bot(runner_args):
    serializer = await serializer_for(runner_args.websocket)
    params = FastAPIWebsocketParams(audio_in_enabled=True, audio_out_enabled=True, serializer=serializer)
    transport = FastAPIWebsocketTransport(runner_args.websocket, params)
    await run_bot(transport, runner_args, stand_ins.settings(), on_phone=True)


if __name__ == "__main__":
    from pipecat.runner.run import main

    main()
