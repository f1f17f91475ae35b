"""Workers on a Dask cluster. Audio goes out and recordings come back as messages, so no disk is shared."""

import asyncio
import contextlib
import functools
import threading
import uuid
from dataclasses import replace
from typing import Any

from duplex_sim.engine.workers.pool import Worker
from duplex_sim.errors import AgentError, InputError, Unreachable, describe, require
from duplex_sim.spec import redact
from duplex_sim.storage import scratch_folder, write_atomically

_CONNECT_S = 15
_FIRST_WORKER_S = 60

_workers: dict[str, Worker] = {}  # in a Dask worker: by pool, so that agents stay loaded between tasks
_lock = threading.Lock()


def _dask() -> Any:
    return require("distributed", "cluster", "--scheduler")


class Cluster:
    def __init__(self, client: Any, workers: int, kind: type[Worker]) -> None:
        self._client, self.workers, self._kind = client, workers, kind
        self._pool = uuid.uuid4().hex

    @classmethod
    async def connect(cls, address: str, kind: type[Worker]) -> "Cluster":
        try:
            client = await _dask().Client(
                address, asynchronous=True, timeout=_CONNECT_S, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                redact(f"No Dask scheduler answers at {address} ({describe(error)}). Run `dask scheduler`.")
            ) from None
        try:
            await client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except TimeoutError:
            await client.close()
            raise InputError(
                redact(f"{address} has no workers. Start some with `dask worker {address}`.")
            ) from None
        return cls(client, len(await client.nthreads()), kind)

    async def run(self, task: Any) -> Any:
        """Dask gives a task to another worker when its own dies. Raises AgentError when it gives up.

        The task is a dataclass that says whether it is `real_time`, and writes into its `folder`.
        Those files come back with its result.
        """
        try:
            result, files = await self._client.submit(_run, self._pool, self._kind, task, pure=False)
        except InputError:
            raise
        except Exception as error:
            kind = AgentError if isinstance(error, _dask().KilledWorker) else Unreachable
            raise kind(
                f"The cluster could not record this case ({describe(error)}). "
                "Check that each worker has this version of duplex-sim, and the agent's code."
            ) from error
        for name, content in files.items():
            await asyncio.to_thread(write_atomically, task.folder / name, content)
        return result

    async def close(self) -> None:
        with contextlib.suppress(Exception):  # a cluster that has gone holds no agents
            await asyncio.wait_for(self._client.run(_release, self._pool), _CONNECT_S)
        await self._client.close()


@functools.cache
def _clock_loop() -> asyncio.AbstractEventLoop:
    """A loop of our own, since the worker's also carries its messages and would make ticks late."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="duplex-sim", daemon=True).start()
    return loop


def _run(pool: str, kind: type[Worker], task: Any) -> tuple[object, dict[str, bytes]]:
    with _lock:
        worker, loop = _workers.setdefault(pool, kind()), _clock_loop()
    if task.real_time:
        _dask().secede()  # it mostly waits, so the worker may take more
    with scratch_folder() as scratch:
        folder = scratch / "task"
        result = asyncio.run_coroutine_threadsafe(worker.run(replace(task, folder=folder)), loop).result()
        files = (path for path in folder.rglob("*") if path.is_file())
        return result, {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


async def _release(pool: str) -> None:
    if worker := _workers.pop(pool, None):
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(worker.close(), _clock_loop()))
