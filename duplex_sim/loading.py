"""Imports at the start of a process, without the garbage collector."""

import gc
import pkgutil
from typing import Any

_YOUNG_OBJECTS = 5000  # with Python's own 700, collections take a tenth of the time of later imports


def load(name: str) -> Any:
    """A module, or `module:name`. What it creates lasts as long as the process, so it is never walked."""
    gc.set_threshold(_YOUNG_OBJECTS)
    gc.disable()
    try:
        return pkgutil.resolve_name(name)
    finally:
        gc.freeze()
        gc.enable()
