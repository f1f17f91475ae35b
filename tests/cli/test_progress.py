from duplex_sim.cli import common


def test_a_log_says_how_much_time_is_left(monkeypatch, capsys):
    began = {}
    for now_s, done in ((50, 0), (230, 100), (231, 101), (2000, 1000)):
        monkeypatch.setattr(common.time, "monotonic", lambda now_s=now_s: now_s)
        common._log_progress(began, "Transcribing", done, 1000)
    assert capsys.readouterr().err.splitlines() == [
        "Transcribing: 0/1000",
        "Transcribing: 100/1000, about 0:27:00 left",
        "Transcribing: 1000/1000",
    ]
