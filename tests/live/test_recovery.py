"""A session is written as it goes, so that a kill or a full disk loses only its last moments."""

import errno
import io
import shutil
import time

import numpy as np
import pytest

from duplex_sim import InputError, score
from duplex_sim.recording import journal, store
from duplex_sim.timebase import RATE
from tests.live.fake import FakeCard, hold
from tests.puppet import Puppet, says
from tests.sounds import QUESTION, answer, channel, noise, speech


def card():
    return FakeCard(channel(20, (0.5, speech(QUESTION))) + noise(20 * RATE, 0.0005))


def agent():
    return Puppet(says(4, answer(9), "A long answer."))


def at_each_second(act):
    """The fake card outruns any disk, so each second waits for the recorder's thread."""
    ticks = []

    def on_tick(tick):
        ticks.append(tick)
        if len(ticks) % 50 == 1:
            time.sleep(0.1)
            act(len(ticks) // 50)

    return on_tick


def test_what_is_on_disk_at_any_moment_is_the_session_so_far(tmp_path):
    def copy(second):
        if second == 8:
            shutil.copytree(tmp_path / "run", tmp_path / "killed")

    whole = hold(card(), agent(), 10, at_each_second(copy), run=tmp_path / "run")
    (case,) = score(tmp_path / "killed").cases
    assert case.status == "ok"
    assert 5 <= case.duration_s <= 8
    assert case.timing.response_latency_ms == score(whole.folder).cases[0].timing.response_latency_ms != []
    assert "was killed" in case.notes[0]
    recovered = store.load(next((tmp_path / "killed").glob("puppet*/live-1*")))
    np.testing.assert_array_equal(recovered.channel(1), whole.channel(1)[: recovered.manifest.length])


def test_a_full_disk_ends_the_session_and_keeps_it(tmp_path, monkeypatch):
    class FullDisk(io.FileIO):
        is_full = False

        def write(self, data):
            if FullDisk.is_full and "mended" not in str(self.name):  # there is room again by then
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    def fill(second):
        FullDisk.is_full = second >= 8

    monkeypatch.setattr(journal, "GrowingFile", type("File", (journal.GrowingFile, FullDisk), {}))
    with pytest.raises(InputError, match=r"No space left on device.*is kept"):
        hold(card(), agent(), 20, at_each_second(fill), run=tmp_path / "run")
    (case,) = score(tmp_path / "run").cases
    assert 5 <= case.duration_s <= 8
    assert len(case.timing.response_latency_ms) == 1
