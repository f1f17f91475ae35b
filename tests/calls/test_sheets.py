"""Platforms' own exports, and dates as they are spelt. No audio is read."""

from pathlib import Path

import pytest

from duplex_sim import InputError
from duplex_sim.scoring.sources import find_sources

ONE, TWO = "CA0123456789abcdef", "CAfedcba9876543210"


@pytest.fixture
def described(tmp_path):
    def described(text, names=(f"{ONE}.wav", f"2026-01-31_{TWO}-stereo.wav")):
        for name in names:
            (tmp_path / name).touch()
        (tmp_path / "calls.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        sources = find_sources([Path(tmp_path)])
        return sorted(sources.calls, key=lambda call: names.index(call.id)), " ".join(sources.call_notes)

    return described


@pytest.mark.parametrize(
    "text",
    [
        f"AccountSid,Sid,Status,Channels\nAC1,{ONE},done,2\nAC1,{TWO},busy,2\nAC1,CA404,lost,1\n",
        f"Call export;\n\nCall ID;Status\n{ONE};done\n{TWO};busy\n{TWO};again\n;\n",
        f"Status,Recording URL\ndone,https://a.example/{ONE}.wav?key=1\nbusy,https://a.example/{TWO}.mp3\n",
        f'id,Status,File,Transcript\n{ONE},done,,"Hi,\nthere {"x" * 300}"\n{TWO},busy,https://a.example/x,\n',
    ],
)
def test_an_export_is_read_by_whichever_column_names_the_calls(described, text):
    calls, _ = described(text)
    assert [call.tags["status"] for call in calls] == ["done", "busy"]
    assert all(len(tag) < 20 for call in calls for tag in call.tags.values())


@pytest.mark.parametrize(
    "text",
    [
        "id,profile,channel\n1,a,voice\n",
        "id,cost\n",
        'id,note\n1,"cut',
        "File\nhttps://a.example/x\n",
        b"PK\3\4\0\0\0x",
    ],
)
def test_any_other_export_is_passed_over(described, text):
    calls, notes = described(text)
    assert [call.tags for call in calls] == [{}, {}]
    assert "calls.csv" in notes


@pytest.mark.parametrize(
    ("one", "two"),
    [
        ("2026-03-04", "2026-03-25"),
        ("2026-03-04T23:30:00.123Z", "2026-03-25 09:00:00+01:00"),
        ("04/03/2026", "25/03/2026 09:15"),
        ("3/4/26 9:15 PM", "3/25/26"),
        ("4.3.2026", "25.03.2026"),
        ("4 March 2026", "Mar 25th, 2026"),
        ("04-Mar-26", "25-Mar-26"),
        ("Wed, 04 Mar 2026 10:00:00 +0000", "Wed Mar 25 2026 10:00:00 GMT+0100 (Central European Time)"),
        ("4. März 2026", "25 de marzo de 2026"),
        ("20260304", "2026/3/25"),
        ("2026年3月4日", "2026.03.25"),
        ("46085", "46106.5"),
        ("1772625600", "1774440000000"),
    ],
)
def test_a_date_is_read_however_it_is_spelt(described, one, two):
    calls, _ = described(
        f'file,Talk time,Date\n1.wav,12:30,"{one}"\n2.wav,3:10,"{two}"\n', ("1.wav", "2.wav")
    )
    assert [call.date[:10] for call in calls] == ["2026-03-04", "2026-03-25"]


@pytest.mark.parametrize(("one", "two"), [("03/04/2026", "05/04/2026"), ("25/03/2026", "03/26/2026")])
def test_an_ambiguous_date_is_never_guessed(described, one, two):
    calls, notes = described(f"file,date\n1.wav,{one}\n2.wav,{two}\n", ("1.wav", "2.wav"))
    assert [call.date for call in calls] == [None, None]
    assert f"calls.csv:2: the dates were not read, since this column does not show whether '{one}'" in notes


def test_a_row_of_totals_is_no_call(described):
    calls, _ = described("file,cost\n1.wav,2\nTotal,2\n", ("1.wav",))
    assert [call.id for call in calls] == ["1.wav"]


def test_a_damaged_sheet_that_states_channels_is_never_passed_over(described):
    with pytest.raises(InputError, match="not text"):
        described("file,agent_channel,note\n1.wav,left,a\0b\n", ("1.wav",))
