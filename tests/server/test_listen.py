"""`harken listen`, from a pipe and from a microphone."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest
from servers import HARKEN, PATIENCE, SENTENCES, SHORT, clip, converted, eventually, model_options, pcm


@contextmanager
def listening(*options, **environment):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = ["timeout", "--foreground", "--kill-after=5", str(PATIENCE), HARKEN, "listen", *model_options(), *options]
    with subprocess.Popen(command, env=os.environ | environment, bufsize=0, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def line_of(process):
    return process.stdout.readline().decode().strip()


@pytest.mark.parametrize(
    ("options", "form"),
    [([], ["-f", "wav"]), (["--rate", "44100", "--channels", "2"], ["-ar", "44100", "-ac", "2", "-f", "s16le"])],
    ids=["wav", "bare"],
)
def test_each_line_comes_at_its_pause(options, form):
    sound = converted(clip("en-pauses"), *form)
    with listening("-", *options) as process:
        third = len(sound) // 3 | 1
        process.stdin.write(sound[:third])
        assert line_of(process) == SENTENCES[0]
        assert process.communicate(sound[third:])[0].decode().splitlines() == SENTENCES[1:]
        assert process.returncode == 0


def test_json_has_partials_and_an_interruption_keeps_the_last_words():
    with listening("-", "--rate", "16000", "--format", "json") as process:
        process.stdin.write(pcm(clip("en-short"), 16000))
        while (partial := json.loads(line_of(process)))["end"] < 1.7:
            pass
        assert partial["final"] is False
        process.terminate()
        final = json.loads(process.stdout.readlines()[-1])
        assert process.wait() == 0
    assert final["final"] and final["end"] >= partial["end"] and final["text"].startswith("Please open the kitchen")
    assert [word["word"] for word in final["words"]] == final["text"].split()


def test_bare_samples_need_their_rate():
    with listening("-") as process:
        assert b"--rate" in process.communicate(bytes(range(256)) * 100)[1]
        assert process.returncode == 1


@pytest.fixture
def desktop(tmp_path):
    """The environment of a sound server of its own, whose microphone hears what is played."""
    socket, settings = tmp_path / "socket", tmp_path / "alsa.conf"
    settings.write_text("pcm.!default { type pulse }")
    environment = {"HOME": tmp_path, "XDG_RUNTIME_DIR": tmp_path, "PULSE_SERVER": socket, "ALSA_CONFIG_PATH": settings}
    modules = ["-L", "module-null-sink", "-L", f"module-native-protocol-unix socket={socket} auth-anonymous=1"]
    with subprocess.Popen(
        ["pulseaudio", "-n", "--exit-idle-time=-1", *modules], env=os.environ | environment
    ) as server:
        eventually(socket.exists)
        yield environment
        server.terminate()


def test_a_microphone(desktop):
    with listening("--list-microphones", **desktop) as process:
        assert b"default (default)" in process.communicate()[0]
    with listening("--microphone", "missing", **desktop) as process:
        assert b"--list-microphones" in process.communicate()[1]
    with listening(**desktop) as process:
        assert b" on CPU" in process.stderr.readline() and b"listening to default" in process.stderr.readline()
        sound = pcm(clip("en-short"), 48000)
        play = ["pacat", "--rate=48000", "--channels=1"]
        subprocess.run(play, input=bytes(48000) + sound, env=os.environ | desktop, timeout=PATIENCE, check=True)
        assert line_of(process) == SHORT
        process.terminate()
        assert process.wait() == 0
