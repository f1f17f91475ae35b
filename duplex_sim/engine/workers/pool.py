"""The worker pool, which recording and the benchmarks share."""

import asyncio
import contextlib
import itertools
import os
import pickle
import signal
import sys
from collections.abc import AsyncIterator, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from duplex_sim.errors import AgentError, InputError, Unreachable, describe, require
from duplex_sim.loading import load

T = TypeVar("T")


class Worker(Protocol):
    async def run(self, task: Any) -> Any:
        """Takes several tasks at once. One in another process raises AgentError when that process dies."""

    async def close(self) -> None: ...


_HEADER = 8  # bytes that give a message's length
_GOODBYE_S = 5


def _framed(message: object) -> bytes:
    body = pickle.dumps(message)
    return len(body).to_bytes(_HEADER) + body


class WorkerProcess:
    """Starts on first use, and again after it has died. Takes several tasks at once."""

    def __init__(self, kind: type) -> None:
        """The process makes one worker of that class."""
        self._kind = f"{kind.__module__}:{kind.__name__}"
        self._process: asyncio.subprocess.Process | None = None
        self._starting = asyncio.Lock()
        self._tickets = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}

    async def run(self, task: object) -> Any:
        """Raises AgentError when the process dies first."""
        async with self._starting:
            process = self._process = self._process or await self._start()
        assert process.stdin
        ticket, result = next(self._tickets), asyncio.get_running_loop().create_future()
        self._waiting[ticket] = result
        process.stdin.write(_framed((ticket, task)))
        return await result

    async def close(self) -> None:
        if (process := self._process) and process.stdin:
            process.stdin.close()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _GOODBYE_S)
            if process.returncode is None:
                process.kill()
            await self._reader

    async def _start(self) -> asyncio.subprocess.Process:
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            "-m",
            __name__,
            self._kind,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # it must find the agents that we can
        )
        self._reader = asyncio.create_task(self._read(process))
        return process

    async def _read(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        with contextlib.suppress(asyncio.IncompleteReadError):
            while True:
                length = int.from_bytes(await process.stdout.readexactly(_HEADER))
                ticket, outcome = pickle.loads(await process.stdout.readexactly(length))
                self._settle(ticket, outcome)
        code = await process.wait()
        self._process = None
        for ticket in list(self._waiting):
            self._settle(
                ticket, AgentError(f"The worker process died (exit code {code}). It may be out of memory.")
            )

    def _settle(self, ticket: int, outcome: object) -> None:
        if not (result := self._waiting.pop(ticket)).cancelled():
            if isinstance(outcome, Exception):
                result.set_exception(outcome)
            else:
                result.set_result(outcome)


async def _work() -> None:
    """The worker's side. It ends when its input does, so it never outlives a run that was killed."""
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever an agent prints must not land among the results
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    worker, running = load(sys.argv[1])(), set[asyncio.Task[None]]()

    def take() -> Any:
        header = inbox.read(_HEADER)
        return pickle.loads(inbox.read(int.from_bytes(header))) if header else None

    def give(message: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):
            outbox.write(message)
            outbox.flush()

    async def answer(ticket: int, task: object) -> None:
        try:
            outcome = await worker.run(task)
        except (InputError, OSError) as error:
            outcome = InputError(str(error))
        except Exception as error:
            outcome = Unreachable(f"A worker failed: {describe(error)}")
        await asyncio.to_thread(give, _framed((ticket, outcome)))

    with contextlib.suppress(pickle.UnpicklingError, EOFError):  # the run died while it was writing
        while message := await asyncio.to_thread(take):
            running.add(answering := asyncio.create_task(answer(*message)))
            answering.add_done_callback(running.discard)
    for each in running:
        each.cancel()
    await asyncio.gather(*running, return_exceptions=True)
    await worker.close()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run, which then closes our input
    asyncio.run(_work())


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Scale:
    workers: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers < 1:
            raise InputError("workers must be 1 or more.")
        if self.scheduler and self.workers > 1:
            raise InputError("Give --workers or --scheduler, not both: a cluster brings its own workers.")
        if self.scheduler:
            require("distributed", "cluster", "--scheduler")

    @property
    def in_process(self) -> bool:
        return self.workers == 1 and not self.scheduler


@contextlib.asynccontextmanager
async def worker_pool(local: Worker, scale: Scale) -> AsyncIterator[list[Worker]]:
    """`local` works in this process. Any other process makes a worker of its class, with no arguments."""
    workers = [local]
    if scale.scheduler:
        from duplex_sim.engine.workers.cluster import Cluster

        cluster = await Cluster.connect(scale.scheduler, type(local))
        workers = [cluster] * cluster.workers
    elif scale.workers > 1:
        workers = [WorkerProcess(type(local)) for _ in range(scale.workers)]
    try:
        yield workers
    finally:
        await asyncio.gather(*(worker.close() for worker in dict.fromkeys(workers)))


async def together(lanes: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Runs them all at once. The first failure stops the others, and is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            for lane in lanes:
                group.create_task(lane)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def wait(work: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # a notebook or an async test already runs a loop on this thread
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)
