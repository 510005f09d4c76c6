"""What the benchmarks share: running Harken, making recordings, and timing whole processes."""

import io
import json
import statistics
import subprocess
import sys
import wave
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

BENCH = Path(__file__).resolve().parent
SAMPLE_RATE = 16000
HOUR = 3600

Command = list[str | Path]
Row = dict[str, Any]


@dataclass
class Setup:
    programs: Path  # holds harken and harken-seed
    speech: Path  # a 16 kHz mono 16-bit WAV file
    vad: Path
    work: Path  # an empty folder

    def seeded(self, model: str) -> Path:
        path = self.work / f"seeded-{model}"
        if not path.exists():
            output_of([self.programs / "harken-seed", model, path])
        return path

    def harken(self, command: str, model: str, *arguments: str | Path) -> Command:
        return [self.programs / "harken", command, "-m", self.seeded(model), "--language", "en", "-q", *arguments]

    def bench(self, model: str, *arguments: str | Path) -> list[Row]:
        rows: list[Row] = json.loads(output_of(self.harken("bench", model, "--json", *arguments)))
        return rows

    def bench_case(self, model: str, case: str, *arguments: str | Path) -> Row:
        """`case` is written CLIPSxSECONDS."""
        clips, seconds = case.split("x")
        return self.bench(model, "--speech", self.speech, "--clips", clips, "--seconds", seconds, *arguments)[0]

    def bench_file(self, recording: Path, *arguments: str | Path) -> Row:
        return self.bench("sensevoice", "--from-file", recording, "--vad", self.vad, *arguments)[0]

    def recording(self, seconds: int, repeats: int = 1, channels: int = 1) -> Path:
        """The speech, over and over, at `repeats` times its rate."""
        path = self.work / f"{seconds}-{repeats}-{channels}.wav"
        with wave.open(str(self.speech)) as file:
            if file.getparams()[:3] != (1, 2, SAMPLE_RATE):
                sys.exit(f"{self.speech} must be a 16 kHz mono 16-bit WAV file")
            samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        samples = np.resize(samples, seconds * SAMPLE_RATE).repeat(repeats * channels)
        path.write_bytes(wave_bytes(samples, repeats * SAMPLE_RATE, channels))
        return path

    def short_run(self, *arguments: str | Path) -> Command:
        return self.harken("transcribe", "sensevoice", "--vad", self.vad, self.recording(10), *arguments)


def wave_bytes(samples: np.ndarray, rate: int = SAMPLE_RATE, channels: int = 1) -> bytes:
    """A 16-bit WAV file of integers, or of floats within ±1."""
    if samples.dtype.kind == "f":
        samples = (samples * 32768).clip(-32768, 32767)
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((channels, 2, rate, 0, "NONE", ""))
        writer.writeframes(samples.astype("<i2").tobytes())
    return file.getvalue()


def write_wav(path: Path, *parts: np.ndarray) -> Path:
    path.write_bytes(wave_bytes(np.concatenate(parts)))
    return path


def output_of(command: Command) -> str:
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


# Linux counts a parent's memory into its child's peak, so the parent must be a small one.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""


def whole_process(command: Command) -> tuple[float, float]:
    """Seconds from start to exit, and peak megabytes."""
    seconds, megabytes = output_of([sys.executable, "-S", "-c", LAUNCHER, *command]).split()
    return float(seconds), float(megabytes)


def median_seconds(commands: list[Command], runs: int) -> list[float]:
    """The commands take turns."""
    rounds = [[whole_process(command)[0] for command in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def reading(work: str, figure: str) -> Row:
    print(f"{work}: {figure}", file=sys.stderr, flush=True)
    return {"work": work, "figure": figure}


def describe_process(command: Command, warm_seconds: float) -> str:
    seconds = median_seconds([command], 7)[0]
    return f"{seconds:.2f} s, {seconds - warm_seconds:.2f} s more than a warm call; {whole_process(command)[1]:.0f} MB"


def describe_long_file(row: Row) -> str:
    return f"{row['ms'] / 1000:.2f} s ({row['speech_seconds'] / row['seconds']:.0%} speech)"
