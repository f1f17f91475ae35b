"""Published speech benchmarks. Each has its own package, built on the shared modules in this folder."""

from duplex_sim.errors import InputError


def refuse_option(option: str, value: object, *, applies: object, why: str) -> None:
    """Stops a command, before any work, that was given an option which could have no effect."""
    if value and not applies:
        raise InputError(f"{option} does not apply here: {why}. Leave it out.")
