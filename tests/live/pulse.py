"""A private PulseAudio server, whose microphone hears whatever is played into its `room`."""

import contextlib
import os
import subprocess
import tempfile
import time

PATIENCE_S = 300  # only a hang comes near it


def pactl(env, *arguments):
    return subprocess.run(["pactl", *arguments], env=env, capture_output=True, timeout=PATIENCE_S)


@contextlib.contextmanager
def virtual_devices():
    """Gives the server's process, and the environment that makes its devices the default ones."""
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short, and pytest's are long
        private = {"HOME": folder, "XDG_RUNTIME_DIR": folder, "XDG_CONFIG_HOME": folder}
        private |= {"PULSE_SERVER": f"unix:{folder}/socket", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
        env = {**os.environ, **private, "PULSE_SOURCE": "room.monitor", "PULSE_SINK": "headphones"}
        command = ["pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"]
        command += ["--realtime=no", "--high-priority=no", "--disable-shm=yes"]
        for name in ("room", "headphones"):
            command += ["-L", f"module-null-sink sink_name={name} rate=48000 channels=1 norewinds=1"]
        command += ["-L", f"module-native-protocol-unix socket={folder}/socket"]
        server = subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL)
        try:
            deadline = time.monotonic() + PATIENCE_S
            while pactl(env, "info").returncode:
                assert server.poll() is None, "pulseaudio did not start"
                assert time.monotonic() < deadline, "pulseaudio never answered"
                time.sleep(0.1)
            yield server, {**env, "HOME": os.environ["HOME"]}  # the voices are cached under the real one
        finally:
            server.kill()
            server.wait()
