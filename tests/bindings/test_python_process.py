"""What only a whole Python process shows: installing, the command, signals, exiting, and the warning about the GPU."""

import os
import signal
import subprocess
import sys
import time

import pytest
from machines import card, machine
from processes import ROOT, SHORT, run

OPENING = "import harken, io, os, signal, sys, threading, warnings\nmodel = harken.Model('model.gguf')\n"


@pytest.mark.parametrize("source", ["wheel", "checkout", "git"])
def test_pip_gives_the_package_and_the_command(source, wheel, real_speech, tmp_path):
    (clip, words), programs = real_speech, tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    variables = {"PYTHONPATH": ""}
    if source == "git":
        # pip clones into a folder that it names. These let the objects of build/ serve there.
        launcher = tmp_path / "launcher"
        launcher.write_text('#!/bin/sh\nCCACHE_BASEDIR=$(dirname "$PWD") exec ccache "$@"\n')
        launcher.chmod(0o755)
        options = os.environ.get("CMAKE_ARGS", "") + f" -DHARKEN_CUDA=OFF -DCMAKE_CXX_COMPILER_LAUNCHER={launcher}"
        variables["CMAKE_ARGS"] = options
    what = {"wheel": wheel, "checkout": ROOT, "git": f"git+{ROOT.as_uri()}"}[source]
    run(sys.executable, "-m", "pip", "--python", programs / "python", "install", what, timeout=1800, **variables)

    (site,) = (tmp_path / "venv/lib").glob("python*/site-packages")
    assert [path.name.split("-")[0] for path in site.glob("*.dist-info")] == ["harken"]
    assert words in run(programs / "harken", "-m", "whisper-tiny", clip, cwd=tmp_path, PYTHONPATH="").stdout
    assert "missing.wav" in run(programs / "harken", "missing.wav", status=1, cwd=tmp_path, PYTHONPATH="").stderr
    example = run(programs / "python", ROOT / "bindings/python/examples/transcribe.py", clip, PYTHONPATH="")
    assert words in example.stdout and "whisper-tiny on " in example.stderr


def test_the_types_reach_a_users_checker(harken, tmp_path):
    pytest.importorskip("mypy")
    lines = [
        "import harken",
        "segments, info = harken.Model().transcribe('a', langauge='en')",
        "segments[0].start + ''",
    ]
    (tmp_path / "user.py").write_text("\n".join(lines))
    said = run(sys.executable, "-m", "mypy", "--strict", "user.py", status=1, cwd=tmp_path).stdout
    assert 'did you mean "language"' in said and '("float" and "str")' in said and "Found 2 errors" in said


WAITS = {
    "a file": "model.transcribe('long.wav')",
    "a file object": "model.transcribe(open('long.wav', 'rb'))",
    "a batch": "model.transcribe_batch(['long.wav'] * 3, return_exceptions=True)",
    "a generator": "list(model.stream('long.wav'))",
    "a stalled pipe": "model.transcribe(sys.stdin.buffer)",
    "a generator on a stalled pipe": "list(model.stream(sys.stdin.buffer.raw))",
    "live audio": "list(model.live())",
    "a download": "harken.download_model('fsmn-vad', os.environ['STORE'])",
}


def interrupt(inputs, script, number):
    command, pipe = [sys.executable, "-c", OPENING + script], subprocess.PIPE
    with subprocess.Popen(command, cwd=inputs, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            process.stdout.readline()
            time.sleep(0.3)
            process.send_signal(number)
            return process.wait(30), process.stderr.read()
        finally:
            process.kill()


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_raises_keyboard_interrupt(harken, inputs, hub, wait, tmp_path, monkeypatch):
    hub.stalls = True
    monkeypatch.setenv("STORE", str(tmp_path / "store"))
    script = f"signal.signal(signal.SIGINT, signal.default_int_handler)\nprint(flush=True)\nwhile True: {WAITS[wait]}"
    status, errors = interrupt(inputs, script, signal.SIGINT)
    assert status == -signal.SIGINT and errors.endswith("KeyboardInterrupt\n") and "ignored" not in errors, errors


def test_the_exception_of_any_signal_handler_gets_through(harken, inputs):
    script = "signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))\nprint(flush=True)\n"
    assert interrupt(inputs, script + "while True: model.transcribe('long.wav')", signal.SIGTERM) == (7, "")


@pytest.mark.parametrize(
    "script",
    [
        "segments = model.stream('long.wav'); next(segments)",
        "busy = threading.Event(); options = {'on_segment': lambda _: busy.set()}\n"
        "threading.Thread(target=model.transcribe, args=['long.wav'], kwargs=options, daemon=True).start()\n"
        "busy.wait()",
        "live = model.live(); live.push(open('long.wav', 'rb').read(4_000_000)); next(iter(live))",
    ],
    ids=["generator", "daemon", "live"],
)
def test_exiting_in_the_middle_is_quiet(harken, inputs, script):
    assert run(sys.executable, "-c", OPENING + script, cwd=inputs).stderr == ""


def test_a_forked_child_is_told_to_load_its_own_model(harken, inputs):
    script = """
warnings.simplefilter('ignore', DeprecationWarning)
if os.fork() == 0:
    try:
        model.transcribe('en-short.flac')
    except harken.HarkenError as error:
        print(error)
    model.close()
    print(harken.Model('model.gguf', device='cpu').transcribe('en-short.flac').text)
else:
    os.wait()
"""
    said = run(sys.executable, "-c", OPENING + script, cwd=inputs, timeout=60).stdout
    assert "does not survive a fork" in said and SHORT in said


TWO_MODELS = """
import harken, warnings
warnings.simplefilter('always')
for _ in range(2):
    model = harken.Model('model.gguf')
print(model.device.card, model.device.kernels, model.device.gpu_unused, model.transcribe('en-short.flac').text)
"""


@pytest.mark.parametrize(
    ("description", "printed", "warning"),
    [
        (machine(card()), "0 cuda12 False", None),
        (machine(card(fault="busy")), "None None True", "another program has the card"),
        (machine(card(), version=11080), "None None True", "too old"),
        (machine(), "None None False", None),
        (None, "None None False", None),
    ],
    ids=["sound card", "busy card", "old driver", "no card", "no driver"],
)
def test_the_wheel_uses_a_gpu_or_warns_once(harken, inputs, driver, description, printed, warning):
    finished = run(sys.executable, "-c", TWO_MODELS, cwd=inputs, **driver(description))
    assert finished.stdout == f"{printed} {SHORT}\n"
    if warning:
        (line,) = finished.stderr.splitlines()
        assert line.startswith("<string>:5: GpuUnusedWarning: ") and warning in line
    else:
        assert finished.stderr == ""
