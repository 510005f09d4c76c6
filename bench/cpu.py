#!/usr/bin/env python3
"""Times Harken on the CPU beside ONNX Runtime and faster-whisper, and prints a Markdown table.

The two sides of each comparison take turns, and each keeps its best warm median. Harken is timed
from samples to text. Its clips, and faster-whisper's, are made by joining whole recordings.

Needs what onnx_baseline.py and whisper_cpu_baseline.py need; faster-whisper 1.2.1 cannot read
files with av 19, so install "av<19". The baselines' first runs export their models, which takes a
few minutes more. Run it on an otherwise idle machine.
"""

import argparse
import json
import math
import platform
import re
import subprocess
import sys
import tempfile
import wave
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper import decode_audio  # type: ignore[import-untyped]
from numpy.typing import NDArray

BENCH = Path(__file__).resolve().parent
SAMPLE_RATE = 16000

Command = list[str | Path]
Row = dict[str, Any]


@dataclass
class Comparison:
    model: str
    baseline: str
    ours: Command
    theirs: Command


def join_recordings(recordings: list[NDArray[np.float32]], seconds: float) -> NDArray[np.float32]:
    """Takes, in order, each recording that still fits, so that no word is cut."""
    clip = np.zeros(0, np.float32)
    for recording in recordings:
        if len(clip) + len(recording) <= seconds * SAMPLE_RATE:
            clip = np.concatenate([clip, recording])
    if len(clip) < 0.8 * seconds * SAMPLE_RATE:
        sys.exit(f"these recordings do not fill a clip of {seconds:g} s; give more short ones")
    return clip


def write_wav(path: Path, samples: NDArray[np.float32]) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples * 32768).clip(-32768, 32767).astype("<i2").tobytes())
    return path


def run(command: Command) -> list[Row]:
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    rows: list[Row] = json.loads(result.stdout.splitlines()[-1])
    return rows


def best_rows(runs: list[list[Row]]) -> list[Row]:
    return [min(rows, key=lambda row: row["ms"]) for rows in zip(*runs, strict=True)]


def measure(comparison: Comparison, runs: int) -> list[tuple[Row, Row]]:
    ours, theirs = [], []
    for index in range(runs):
        print(f"{comparison.model}: run {index + 1} of {runs}", file=sys.stderr)
        ours.append(run(comparison.ours))
        theirs.append(run(comparison.theirs))
    return list(zip(best_rows(ours), best_rows(theirs), strict=True))


def table_rows(comparison: Comparison, pairs: list[tuple[Row, Row]]) -> list[str]:
    ratios = [theirs["ms"] / ours["ms"] for ours, theirs in pairs]
    lines = [
        f"| {comparison.model} | {ours['seconds']:.1f} s | {ours['ms']:.1f} "
        f"| {comparison.baseline} | {theirs['ms']:.1f} | {ratio:.2f}x |"
        for (ours, theirs), ratio in zip(pairs, ratios, strict=True)
    ]
    mean = math.prod(ratios) ** (1 / len(ratios))
    return [*lines, f"| {comparison.model} | geometric mean | | | | **{mean:.2f}x** |"]


def describe_processor(device: str) -> str:
    """Harken runs the best instruction set that it finds, so its choice gives the class."""
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = found[1] if found else platform.processor() or platform.machine()
    classes = {"AMX": "AMX", "VNNI": "VNNI", "AVX2": "AVX2 only"}
    kind = next((label for key, label in classes.items() if key in device), "other")
    return f"{name} (class: {kind}); Harken ran on {device}"


def plan(args: argparse.Namespace, folder: Path) -> list[Comparison]:
    recordings = [decode_audio(str(path)) for path in args.recordings]
    threads = ["--threads", str(args.threads)]
    language = ["--language", args.language]
    seconds = ["--seconds", *(f"{length:g}" for length in args.seconds)]
    ours = [args.harken, "bench", "--backend", "cpu", "--json", *threads, *language]
    comparisons = []
    if args.sensevoice:
        speech = write_wav(folder / "speech.wav", np.concatenate(recordings))
        comparisons.append(
            Comparison(
                "SenseVoice",
                f"ONNX Runtime {version('onnxruntime')}",
                [*ours, "-m", args.sensevoice, "--speech", speech, *seconds],
                [sys.executable, BENCH / "onnx_baseline.py", *threads, *seconds],
            )
        )
    for model in args.whisper:
        name = Path(model).name
        clips = [write_wav(folder / f"{length:g}.wav", join_recordings(recordings, length)) for length in args.seconds]
        script = BENCH / "whisper_cpu_baseline.py"
        comparisons.append(
            Comparison(
                name,
                f"faster-whisper {version('faster-whisper')}",
                [*ours, "-m", model, *clips],
                [sys.executable, script, "--model", name, *threads, *language, *clips],
            )
        )
    return comparisons


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="+", help="short clips of speech")
    parser.add_argument("--harken", type=Path, default=BENCH.parent / "build/bin/harken")
    parser.add_argument("--sensevoice", help="a full-size q8 model, real or from harken-seed")
    parser.add_argument("--whisper", nargs="*", default=["whisper-base"], help="names, or folders with those names")
    parser.add_argument("--language", default="en")
    parser.add_argument("--seconds", type=float, nargs="+", default=[3, 10, 30])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    if args.runs < 1 or not (args.sensevoice or args.whisper):
        parser.error("there is nothing to time")

    with tempfile.TemporaryDirectory() as folder:
        results = [(each, measure(each, args.runs)) for each in plan(args, Path(folder))]
    first_row = results[0][1][0][0]
    print(f"{describe_processor(first_row['device'])}. Best warm median of {args.runs} runs.\n")
    print("| Model | Clip | Harken, ms | Baseline | Baseline, ms | Ratio |")
    print("|---|---|--:|---|--:|--:|")
    for comparison, pairs in results:
        print("\n".join(table_rows(comparison, pairs)))


if __name__ == "__main__":
    main()
