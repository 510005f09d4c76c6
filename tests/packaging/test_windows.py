"""What Windows does differently, on Windows itself or under Wine."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import wave
from collections.abc import Callable
from pathlib import Path

import pytest
from contents import Unpacked
from local_hub import LocalHub
from running import Case, Machine, windows_machine, words

if sys.platform != "win32":
    from terminal import Terminal

needs_terminal = pytest.mark.skipif(sys.platform == "win32", reason="this needs a Unix terminal behind Wine's console")

# No code page holds all of it, and its last character takes two units of UTF-16.
NAME = "录音 résumé ㅎ 🎤"


@pytest.fixture
def platform() -> str:
    return "windows-x64"


@pytest.fixture
def model(case: Case) -> list[str]:
    return ["-m", case.model, "--vad", "none"]


def write_wave(path: str | Path, samples: bytes) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples)


def durations(lines: str | bytes) -> list[float]:
    return [json.loads(line)["duration"] for line in lines.splitlines()]


def beyond_max_path(path: Path) -> str:
    """For Python's own use. Harken is given the plain path."""
    return "\\\\?\\" * (sys.platform == "win32") + str(path.absolute())


def test_long_paths_in_any_script(harken: Machine, case: Case, vad: Path, tmp_path: Path) -> None:
    folder = Path(*[NAME + "x" * 50] * 6)
    os.makedirs(beyond_max_path(folder))
    source = Path(case.model)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, beyond_max_path(folder / source.name))
    shutil.copy(vad, beyond_max_path(folder / "fsmn-vad.gguf"))
    shutil.copy(case.clip, beyond_max_path(folder / NAME))
    harken.environment["HARKEN_HOME"] = str(tmp_path / folder / "store")
    for clip in (folder / NAME, tmp_path / folder / ".." / folder.name / NAME, folder / "录*"):
        assert words(harken.succeed("-m", folder / source.name, clip).stdout) == words(case.text)


def test_a_store_with_a_long_path(harken: Machine, hub: LocalHub, tmp_path: Path) -> None:
    store = tmp_path.joinpath(*[NAME + "x" * 50] * 6)
    installed = Path(beyond_max_path(store / "models/fsmn-vad/fsmn-vad.gguf"))
    harken.environment |= {"HARKEN_HOME": str(store), "SSL_CERT_FILE": "authority.pem"}
    harken.succeed("models", "pull", "fsmn-vad")
    assert installed.read_bytes() == hub.body
    harken.succeed("models", "remove", "fsmn-vad")
    assert not installed.parent.exists()


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["*.wav"], [1, 2, 3]),
        (["?.WAV", "a.wav"], [1, 2, 1]),
        (["*1.wav", "a.wav"], None),  # only the short name, ALONGN~1.WAV, ends so
        (["?:\\a.wav", "a.wav"], None),
        (["day*\\*.wav"], [5, 6]),
        (["day?/c;*"], [6]),
    ],
)
def test_wildcards(harken: Machine, model: list[str], patterns: list[str], expected: list[int] | None) -> None:
    names = ["a.wav", "b.wav", "c long name.wav", "d.wave", f"day1/{NAME}.wav", "day2/c;d.wav"]
    for seconds, name in enumerate(names, start=1):
        write_wave(name, bytes(32000 * seconds))
    finished = harken.run(*model, "--format", "json", *patterns)
    if expected:
        assert durations(finished.stdout) == expected
    else:
        assert finished.returncode == 1
        assert f'cannot open "{patterns[0]}": No such file' in finished.stderr


def test_pipes_carry_utf8_and_plain_line_ends(harken: Machine, case: Case) -> None:
    shutil.copy(case.clip, NAME)
    environment = os.environ | harken.environment
    output = subprocess.run(
        [*harken.command, "bench", "-m", case.model, NAME], env=environment, capture_output=True
    ).stdout
    assert f"{NAME}: ".encode() in output and b"\r" not in output
    assert f'"{NAME}.wav"' in harken.run(NAME + ".wav").stderr
    assert NAME in harken.run("--format", NAME, NAME).stderr


@needs_terminal
def test_the_console_shows_any_script(harken: Machine, case: Case) -> None:
    name = "录音résumé"
    shutil.copy(case.clip, name)
    for arguments in (["bench", "-m", case.model, name], [name + ".wav"], ["--format", name, name]):
        assert name in Terminal(harken, arguments).finish()[1]


def test_standard_input_is_binary(harken: Machine, model: list[str]) -> None:
    # In text mode, the first byte would end the file, and each CR LF would lose a byte.
    write_wave("bytes.wav", b"\x1a\x00\r\n" * 16000)
    command = [*harken.command, *model, "--format", "json", "-"]
    data = Path("bytes.wav").read_bytes()
    finished = subprocess.run(command, env=os.environ | harken.environment, input=data, capture_output=True)
    assert durations(finished.stdout) == [2]


def interrupt(harken: Machine, arguments: list[str], is_busy: Callable[[], bool]) -> None:
    """The program must end within seconds, and not as a success."""
    if sys.platform == "win32":
        # Only Ctrl+Break can be sent to one program, and Windows treats the two alike.
        process = subprocess.Popen(
            [*harken.command, *arguments],
            env=os.environ | harken.environment,
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,
        )
    else:
        terminal = Terminal(harken, arguments)
        process = terminal.process
    try:
        deadline = time.monotonic() + 60
        while not is_busy():
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        assert process.poll() is None
        if sys.platform == "win32":
            process.send_signal(signal.CTRL_BREAK_EVENT)
        else:
            terminal.type(b"\x03")
        assert process.wait(timeout=5) not in (0, 1)
    finally:
        process.kill()


def test_ctrl_c_stops_a_transcription(harken: Machine, case: Case) -> None:
    start = time.monotonic()
    arguments = ["bench", "--backend", "cpu", "-m", case.model, "--seconds", *["30"] * 1000]
    interrupt(harken, arguments, lambda: time.monotonic() > start + 3)


def test_ctrl_c_stops_a_download_and_the_next_run_resumes_it(harken: Machine, hub: LocalHub) -> None:
    def has_begun() -> bool:
        return hub.stalled.is_set() and any(path.stat().st_size > 100_000 for path in Path("store").rglob("*"))

    harken.environment["SSL_CERT_FILE"] = "authority.pem"
    hub.stalls = True
    interrupt(harken, ["models", "pull", "fsmn-vad"], has_begun)
    hub.stalls = False
    harken.succeed("models", "pull", "fsmn-vad")
    assert hub.requests[-1].startswith("GET bytes=")
    assert Path("store/models/fsmn-vad/fsmn-vad.gguf").read_bytes() == hub.body


def test_a_program_without_its_library_says_so(unpack: Callable[[str], Unpacked]) -> None:
    original, lone_program = unpack("windows-x64"), windows_machine(Path("harken.exe").absolute())
    shutil.copy(original.programs[0], ".")
    finished = lone_program.run("--version")
    assert finished.returncode == 1 and "libharken.dll is missing" in finished.stderr
    Path("libharken.dll").write_bytes(original.library.read_bytes().replace(b"harken_version\0", b"harken_versioo\0"))
    finished = lone_program.run("--version")
    assert finished.returncode == 1 and "it lacks harken_version" in finished.stderr
    shutil.copy(original.library, ".")
    lone_program.check_version(original.version)


def test_a_link_to_the_program_finds_the_library(unpack: Callable[[str], Unpacked]) -> None:
    original, lone_program = unpack("windows-x64"), windows_machine(Path("harken.exe").absolute())
    Path("harken.exe").symlink_to(original.programs[0])
    lone_program.check_version(original.version)
