"""The real path: the command, sounddevice, PortAudio and a virtual microphone, in real time."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import pytest
import soundfile

from duplex_sim.timebase import RATE
from tests.live.pulse import PATIENCE_S, pactl, virtual_devices
from tests.sounds import QUESTION, channel, speech

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not all(map(shutil.which, ("pulseaudio", "pactl"))),
    reason="needs pulseaudio, pulseaudio-utils, libportaudio2 and libasound2-plugins",
)


@contextlib.contextmanager
def live(folder, env, agent, stdin=subprocess.DEVNULL):
    command = [sys.executable, "-m", "duplex_sim", "live", "--agent", agent, "--out", "talk"]
    command += ["--input", "pulse", "--output", "pulse"]
    if stdin != subprocess.DEVNULL:
        command = ["setsid", "--ctty", *command]  # makes that terminal the command's own
    pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder, env=env, text=True, **pipes) as process:
        watchdog = threading.Timer(PATIENCE_S, process.kill)  # which ends any read that would hang
        watchdog.start()
        try:
            read_until(process, "Speak now")
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def read_until(process, text):
    seen = ""
    for line in process.stdout:
        seen += line
        if text in line:
            return
    pytest.fail(f"It never said {text!r}:\n{seen}")


def ending(process, folder):
    output = process.stdout.read()
    assert process.wait() >= 0, output
    assert "Traceback" not in output, output
    return output, json.loads((folder / "talk" / "results.json").read_text())["cases"][0]


def test_a_question_is_answered_marked_and_ended_with_q(tmp_path):
    soundfile.write(tmp_path / "question.wav", channel(4, (0.5, speech(QUESTION))), RATE)
    keys, terminal = os.openpty()
    agent = "reference:text=The next one leaves at noon."
    with virtual_devices() as (_, env), live(tmp_path, env, agent, terminal) as process:
        # The server plays it from memory, so a busy machine cannot put holes in it.
        pactl(env, "upload-sample", tmp_path / "question.wav", "question").check_returncode()
        pactl(env, "play-sample", "question", "room").check_returncode()
        read_until(process, "agent    take_turn")
        os.write(keys, b"m")
        read_until(process, "marked")
        os.write(keys, b"q")
        output, case = ending(process, tmp_path)
    os.close(keys)
    os.close(terminal)
    assert process.returncode == 0, output
    assert (case["status"], case["clock"]["mode"], len(case["marks_s"])) == ("ok", "device", 1)
    assert case["speech"]["user"][0] < case["speech"]["agent"][0]
    assert case["words"][0]["heard"].startswith("The next one")


@pytest.mark.parametrize("end", ["ctrl-c", "unplugged", "stalled"])
def test_however_it_ends_the_recording_is_kept(tmp_path, end):
    with virtual_devices() as (server, env), live(tmp_path, env, "silent") as process:
        if end == "ctrl-c":
            process.send_signal(signal.SIGINT)
        else:
            server.send_signal(signal.SIGKILL if end == "unplugged" else signal.SIGSTOP)
        output, case = ending(process, tmp_path)
    assert process.returncode == (0 if end == "ctrl-c" else 3), output
    assert ("unplugged, or its driver has stalled" in output) == (end != "ctrl-c")
    assert case["status"] == "ok"
    assert case["duration_s"] > 0
