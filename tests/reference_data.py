"""Other people's data, which tests use when it is at hand and the project never ships."""

import os
from pathlib import Path

import pytest

_BESIDE_CHECKOUT = Path(__file__).parents[2] / "shared" / "data"


def reference_data(name):
    folder = Path(os.environ.get("DUPLEX_SIM_TEST_DATA", _BESIDE_CHECKOUT)) / name
    if not folder.is_dir():
        pytest.skip(f"no reference data for {name}; set DUPLEX_SIM_TEST_DATA", allow_module_level=True)
    return folder
