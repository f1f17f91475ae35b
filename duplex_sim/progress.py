"""How long work tells its caller where it is."""

import itertools
from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # a stage, how many are done, and of how many; 0 of 0 is a message


def counter(progress: Progress | None, stage: str, total: int) -> Callable[[], None]:
    """Announces a stage, and returns what to call after each of its steps."""
    done = itertools.count()

    def step() -> None:
        if progress and total:
            progress(stage, next(done), total)

    step()
    return step
