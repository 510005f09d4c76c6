#!/usr/bin/env python3
"""Times Harken on the CPU beside ONNX Runtime, OpenVINO and faster-whisper, and prints a table.

The programs take turns, each keeps its best warm median, and the fastest other one is the baseline.
Harken is timed from samples to text. Whisper's clips are made by joining whole recordings.

Needs requirements.txt. The baselines' first runs export their models, which takes a few minutes
more. Run it on an otherwise idle machine.
"""

import argparse
import contextlib
import json
import platform
import re
import sys
import tempfile
import wave
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from measuring import BENCH, SAMPLE_RATE, Command, Row, output_of
from numpy.typing import NDArray

Baseline = tuple[str, str, str]  # title, module, script
SENSEVOICE_BASELINES = [
    ("ONNX Runtime", "onnxruntime", "onnx_baseline.py"),
    ("OpenVINO", "openvino", "openvino_baseline.py"),
]
WHISPER_BASELINES = [
    ("faster-whisper", "faster_whisper", "whisper_cpu_baseline.py"),
    ("OpenVINO GenAI", "openvino_genai", "whisper_openvino_baseline.py"),
]


# A program that was this many times slower than the baseline, at every length, gets no more runs.
HOPELESS = 2.0


@dataclass
class Comparison:
    model: str
    ours: Command
    theirs: dict[str, Command]


def read_recording(path: Path) -> NDArray[np.float32]:
    """Only what is not a plain 16 kHz WAV needs faster-whisper's decoder."""
    with contextlib.suppress(wave.Error, EOFError), wave.open(str(path), "rb") as file:
        if file.getparams()[:3] == (1, 2, SAMPLE_RATE):
            return np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
    from faster_whisper import decode_audio  # type: ignore[import-untyped]

    return np.asarray(decode_audio(str(path)), np.float32)


def installed(baselines: list[Baseline], arguments: Command) -> dict[str, Command]:
    commands: dict[str, Command] = {}
    for title, package, script in baselines:
        if find_spec(package) is None:
            print(f"{title} is not installed, so it is left out", file=sys.stderr)
        else:
            commands[f"{title} {release(package)}"] = [sys.executable, BENCH / script, *arguments]
    if not commands:
        sys.exit("no baseline is installed; run `pip install -r bench/requirements.txt`")
    return commands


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
    rows: list[Row] = json.loads(output_of(command).splitlines()[-1])
    return rows


def best_rows(runs: list[list[Row]]) -> list[Row]:
    return [min(rows, key=lambda row: row["ms"]) for rows in zip(*runs, strict=True)]


def measure(comparison: Comparison, runs: int) -> tuple[str, list[Row]]:
    """Returns the device that Harken ran on, and a row for each length."""
    ours: list[list[Row]] = []
    theirs: dict[str, list[list[Row]]] = {name: [] for name in comparison.theirs}
    contenders = list(theirs)
    for index in range(runs):
        print(f"{comparison.model}: run {index + 1} of {runs}", file=sys.stderr)
        ours.append(run(comparison.ours))
        for name in contenders:
            theirs[name].append(run(comparison.theirs[name]))
        best = {name: np.array([row["ms"] for row in best_rows(results)]) for name, results in theirs.items()}
        fastest = np.min(list(best.values()), axis=0)
        contenders = [name for name in contenders if (best[name] < HOPELESS * fastest).any()]

    rows = []
    for index, row in enumerate(best_rows(ours)):
        times = {name: float(ms[index]) for name, ms in best.items()}
        baseline = min(times, key=times.__getitem__)
        rows.append(
            {
                "model": comparison.model,
                "work": f"{round(row['seconds'], 1):g} s",
                "ms": round(row["ms"], 1),
                "baseline": baseline,
                "baseline_ms": times.pop(baseline),
                "others": times,
            }
        )
    return ours[0][0]["device"], rows


def table_line(row: Row) -> str:
    others = ", ".join(f"{name}: {ms:.1f}" for name, ms in row["others"].items())
    return (
        f"| {row['model']} | {row['work']} | {row['ms']:.1f} | {row['baseline']} | {row['baseline_ms']:.1f} "
        f"| {row['baseline_ms'] / row['ms']:.2f}x | {others} |"
    )


def release(package: str) -> str:
    return ".".join(version(package).split(".")[:2])


def describe_processor(device: str) -> str:
    """Harken runs the best instruction set that it finds, so its choice gives the class."""
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = found[1] if found else platform.processor() or platform.machine()
    classes = {"AMX": "AMX", "VNNI": "VNNI", "AVX2": "AVX2 only"}
    kind = next((label for key, label in classes.items() if key in device), "other")
    return f"{name}, {kind}"


def plan(args: argparse.Namespace, folder: Path) -> list[Comparison]:
    recordings = [read_recording(path) for path in args.recordings]
    threads = ["--threads", str(args.threads)]
    language = ["--language", args.language]
    seconds = ["--seconds", *(f"{length:g}" for length in args.seconds)]
    ours = [args.harken, "bench", "--backend", "cpu", "--json", *threads, *language]
    comparisons = []
    speech = write_wav(folder / "speech.wav", np.concatenate(recordings))
    if args.sensevoice:
        comparisons.append(
            Comparison(
                "SenseVoice q8, seeded" if "seeded" in Path(args.sensevoice).name else "SenseVoice q8",
                [*ours, "-m", args.sensevoice, "--speech", speech, *seconds],
                installed(SENSEVOICE_BASELINES, [*threads, *seconds]),
            )
        )
    if args.paraformer:
        baseline: Command = [sys.executable, BENCH / "paraformer_baseline.py", *threads, *seconds]
        comparisons.append(
            Comparison(
                "Paraformer q8, seeded" if "seeded" in Path(args.paraformer).name else "Paraformer q8",
                [*ours, "-m", args.paraformer, "--speech", speech, *seconds],
                {f"funasr's export in ONNX Runtime {release('onnxruntime')}": baseline},
            )
        )
    for model in args.whisper:
        name = Path(model).name
        clips = [write_wav(folder / f"{s:g}.wav", join_recordings(recordings, s)) for s in args.whisper_seconds]
        theirs = installed(WHISPER_BASELINES, ["--model", name, *threads, *language, *clips])
        comparisons.append(Comparison(name, [*ours, "-m", model, *clips], theirs))
    return comparisons


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="+", help="short clips of speech")
    parser.add_argument("--harken", type=Path, default=BENCH.parent / "build/bin/harken")
    parser.add_argument("--sensevoice", help="a full-size q8 model, real or from harken-seed (name that one seeded*)")
    parser.add_argument("--paraformer", help="the same for Paraformer")
    parser.add_argument("--whisper", nargs="*", default=["whisper-base"], help="names, or folders with those names")
    parser.add_argument("--language", default="en")
    parser.add_argument("--seconds", type=float, nargs="+", default=[1.7, 3, 6.4, 10, 22, 30], help="but Whisper's")
    parser.add_argument("--whisper-seconds", type=float, nargs="+", default=[3, 10, 30])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows to this file")
    args = parser.parse_args()
    if args.runs < 1 or not (args.sensevoice or args.paraformer or args.whisper):
        parser.error("there is nothing to time")

    with tempfile.TemporaryDirectory() as folder:
        results = [measure(each, args.runs) for each in plan(args, Path(folder))]
    device = results[0][0]
    hardware = describe_processor(device)
    rows = [row for _, model_rows in results for row in model_rows]
    if args.json:
        args.json.write_text(json.dumps({"hardware": hardware, "rows": rows}, indent=1) + "\n")
    print(f"{hardware}; Harken ran on {device}. Best warm median of {args.runs} runs.\n")
    print("| Model | Clip | Harken, ms | Baseline | Baseline, ms | Ratio | Others, ms |")
    print("|---|---|--:|---|--:|--:|---|")
    print("\n".join(map(table_line, rows)))


if __name__ == "__main__":
    main()
