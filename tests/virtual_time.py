"""An event loop whose time jumps to the next timer, so that wall-clock tests are exact and take no time."""

import asyncio
import selectors

from duplex_sim.clock.drivers import WallClock


class _JumpingSelector(selectors.DefaultSelector):
    now = 1234.5678  # an odd origin shows up any stray read of the system's clock

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting for something that will never come"
        self.now += timeout + 1e-9
        return super().select(0)


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = _JumpingSelector()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.now

    def block(self, seconds):
        """As if code had held the loop for this long."""
        self._jumping.now += seconds


def in_virtual_time(work):
    """Runs `work(clock)` with a wall clock that reads the virtual loop."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        loop = runner.get_loop()
        return runner.run(work(WallClock(lambda: round(loop.time() * 1e9))))
