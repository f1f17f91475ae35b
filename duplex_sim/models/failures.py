"""How a model fails, and when to stop asking it."""

import contextlib
from collections.abc import Iterator
from typing import Literal

from duplex_sim.errors import InputError, describe
from duplex_sim.spec import redact

# What is at fault: this one request, the server for now, or a setting such as the key or the model's name.
Blame = Literal["request", "server", "setting"]

_FAILURES_IN_A_ROW = 5  # each has already had its retries


class ModelError(Exception):
    """The model gave no usable reply. The message holds no secrets."""

    def __init__(self, message: str, blame: Blame = "request") -> None:
        super().__init__(message)
        self.blame = blame


class ModelUnavailable(InputError):
    """A model could not be loaded or reached, so nothing that needs it can be measured."""


def cause_of(error: Exception) -> str:
    """The first line of a library's error, without secrets."""
    return redact(describe(error)).splitlines()[0]


class CircuitBreaker:
    """Refuses further requests once every one is bound to fail."""

    def __init__(self) -> None:
        self.has_answered = False  # once it has, one refused request does not doom the others
        self._failures = 0
        self._cause: ModelError | None = None

    @contextlib.contextmanager
    def request(self) -> Iterator[None]:
        if self._cause:
            raise ModelError(f"not asked, as earlier requests had failed: {self._cause}", self._cause.blame)
        try:
            yield
        except ModelError as error:
            self._failures += not (error.blame == "request" and self.has_answered)
            if error.blame == "setting" or self._failures >= _FAILURES_IN_A_ROW:
                self._cause = error
            raise
        self.has_answered, self._failures = True, 0
