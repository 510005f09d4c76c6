"""Times SenseVoice and Paraformer on the CPU: clips beside their baselines, a whole process, and all cores.

The baselines' first runs export their models, which takes a few minutes more.
"""

import os
import sys
from pathlib import Path

import comparing
from comparing import THREADS, Comparison, installed, release
from measuring import BENCH, HOUR, Command, Row, Setup, describe_long_file, describe_process, reading

CPU = ("--backend", "cpu")
LENGTHS = [*THREADS, "--seconds", "1.7", "3", "6.4", "10", "22", "30"]
SENSEVOICE_BASELINES = [
    ("ONNX Runtime", "onnxruntime", "onnx_baseline.py"),
    ("OpenVINO", "openvino", "openvino_baseline.py"),
]


def physical_cores() -> int:
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({Path(topology.format(cpu)).read_text() for cpu in os.sched_getaffinity(0)})


def whole_jobs(setup: Setup) -> list[Row]:
    two_threads = (*CPU, *THREADS)
    warm = setup.bench_case("sensevoice", "1x10", *two_threads)["ms"] / 1000
    readings = [reading("Whole process, 10 s clip, 2 threads", describe_process(setup.short_run(*two_threads), warm))]

    cores = physical_cores()
    if cores > 2:
        # One thread would take minutes for the hour, and its rate does not depend on the length.
        alone = setup.bench_file(setup.recording(120), *CPU, "--threads", "1")
        together = setup.bench_file(setup.recording(HOUR), *CPU, "--threads", str(cores))
        gain = alone["ms"] / alone["speech_seconds"] / (together["ms"] / together["speech_seconds"])
        figure = f"{describe_long_file(together)}, {gain:.1f} times one thread's rate: {gain / cores:.0%} of linear"
        readings.append(reading(f"An hour's WAV with the VAD, {cores} cores", figure))
    return readings


def measure(setup: Setup, runs: int) -> Row:
    exported = f"funasr's export in ONNX Runtime {release('onnxruntime')}"
    paraformer: Command = [sys.executable, BENCH / "paraformer_baseline.py", *LENGTHS]
    rows = []
    for model, theirs in (
        ("SenseVoice", installed(SENSEVOICE_BASELINES, [*LENGTHS])),
        ("Paraformer", {exported: paraformer}),
    ):
        ours = setup.harken("bench", model.lower(), "--json", *CPU, "--speech", setup.speech, *LENGTHS)
        rows += comparing.measure(Comparison(f"{model} q8, seeded", ours, theirs), runs)
    return {"hardware": comparing.describe_processor(rows[0]["device"]), "rows": rows, "readings": whole_jobs(setup)}
