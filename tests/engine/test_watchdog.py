import asyncio

import pytest

from duplex_sim.engine.agent_driver import Watchdog
from tests.virtual_time import in_virtual_time


def test_each_call_has_the_whole_timeout_to_itself():
    async def calls(_):
        watchdog, loop = Watchdog(10), asyncio.get_running_loop()
        for _ in range(5):
            with watchdog:
                await asyncio.sleep(7)
        await asyncio.sleep(25)  # no call is under way
        began = loop.time()
        with pytest.raises(TimeoutError), watchdog:
            await asyncio.sleep(99)
        return loop.time() - began, watchdog.expired, asyncio.current_task().cancelling()

    assert in_virtual_time(calls) == (pytest.approx(10), True, 0)


def test_a_cancellation_from_outside_is_no_timeout():
    async def call(_):
        asyncio.get_running_loop().call_later(3, asyncio.current_task().cancel)
        with Watchdog(10):
            await asyncio.sleep(99)

    with pytest.raises(asyncio.CancelledError):
        in_virtual_time(call)
