"""`duplex-sim serve`"""

import sys
from typing import Annotated

import typer

from duplex_sim.cli import common


def command(
    agent: Annotated[
        str,
        typer.Option(metavar="SPEC", help="The agent to serve, as NAME[:key=value,...] or file.py:Class."),
    ],
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            help="The address to listen on. One that other machines can reach needs a secret token in "
            "DUPLEX_SIM_TOKEN.",
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 8765,
) -> None:
    """Serve a Python agent for `run --agent pcm` to call."""
    import asyncio
    import contextlib

    from duplex_sim.agents.registry import resolve
    from duplex_sim.agents.remote.pcm import TOKEN_VARIABLE
    from duplex_sim.credentials import read_key
    from duplex_sim.serving import check_exposure, serving
    from duplex_sim.spec import redact

    def log(line: str) -> None:
        common.note(redact(line))

    async def serve_for_ever() -> None:
        token = read_key(TOKEN_VARIABLE)
        check_exposure(host, token)  # before any of the agent's own code runs
        resolved = resolve(agent, {})
        async with serving(resolved, host, port, token, log) as bound:
            log(f"Serving {resolved.name} until Ctrl-C. Give this to `duplex-sim run` as --agent:")
            options = [f"url=ws://{_url_host(host)}:{bound}"]
            if resolved.agent.supports_lockstep:
                options.append("lockstep=true")
            if (most := resolved.agent.max_conversations or 1) > 1:
                options.append(f"max_conversations={most}")
            common.emit(f"pcm:{','.join(options)}")
            await asyncio.Future()

    common.console()  # takes standard output now, before the agent can print to it
    with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve_for_ever())


def _url_host(bound: str) -> str:
    import socket

    if bound in ("", "0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{bound}]" if ":" in bound else bound
