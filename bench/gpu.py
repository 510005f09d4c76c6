"""Times Harken on the GPU beside the PyTorch baselines. Nothing needs the network."""

import ctypes
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import BENCH, HOUR, Command, Row, Setup, describe_long_file, median_seconds, output_of, reading

CUDA = ("--backend", "cuda")
TURBO = "whisper-large-v3-turbo"
CASES = {
    "sensevoice": ["1x1.7", "1x3", "1x6.4", "1x10", "1x22", "1x30", "64x10", "128x30"],
    "whisper-base": ["1x10", "1x30", "64x30"],
    TURBO: ["1x10", "1x30", "64x30"],
}
RTX_30_CASES = CASES | {"sensevoice": ["1x3", "1x10", "1x30", "64x10", "128x30"]}
PARAFORMER_CASES = ["1x3", "1x10", "1x30", "64x10"]  # which have no baseline
TITLES = {"sensevoice": "SenseVoice q8", "whisper-base": "whisper-base", TURBO: "large-v3-turbo"}
OPEN_CONTEXT = """
driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
"""


def work_of(case: str) -> str:
    clips, seconds = case.split("x")
    return f"{seconds} s" if clips == "1" else f"{clips} × {seconds} s"


def baseline_command(model: str, cases: list[str]) -> Command:
    if model == "sensevoice":
        return [sys.executable, BENCH / "torch_baseline.py", "--cases", *cases]
    return [sys.executable, BENCH / "whisper_gpu_baseline.py", "--model", model, "--cases", *cases]


def fill_compiler_cache(setup: Setup) -> None:
    """Compiling the baselines takes minutes, so all cases do it at once. Their timings are thrown away."""
    os.environ.update(TORCHINDUCTOR_CACHE_DIR=str(setup.work / "inductor"), TORCHINDUCTOR_COMPILE_THREADS="2")
    commands = [baseline_command(model, [case]) for model, cases in CASES.items() for case in cases]
    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(output_of, commands))


def baseline_times(setup: Setup, model: str) -> dict[str, float]:
    command = baseline_command(model, CASES[model])
    if model == "sensevoice":
        output_of([*command, "--json", setup.work / "baseline.json"])
        rows = json.loads((setup.work / "baseline.json").read_text())
    else:
        lines = [json.loads(line) for line in output_of(command).splitlines()]
        rows = [row for line in lines for row in (line if isinstance(line, list) else [line])]
    return {case: row["ms"] for case, row in zip(CASES[model], rows, strict=True)}


def compare(setup: Setup, rtx_30_kernels: Path | None) -> list[Row]:
    fill_compiler_cache(setup)
    rows = []

    def add(title: str, case: str, ours: Row, theirs: float) -> None:
        work = work_of(case)
        rows.append({"model": title, "work": work, "ms": ours["ms"], "baseline": "PyTorch", "baseline_ms": theirs})
        reading(f"{title}, {work}", f"{ours['ms']:.2f} ms against {theirs:.2f}")

    for model, cases in CASES.items():
        theirs = baseline_times(setup, model)
        for case in cases:
            add(f"{TITLES[model]}, seeded", case, setup.bench_case(model, case, *CUDA), theirs[case])
        for case in RTX_30_CASES[model] if rtx_30_kernels else []:
            ours = setup.bench_case(model, case, *CUDA, f"--kernels={rtx_30_kernels}")
            add(f"{TITLES[model]}, an RTX 30's kernels", case, ours, theirs[case])
    return rows


def python(code: str) -> Command:
    return [sys.executable, "-S", "-c", "import ctypes, time" + code]


def peak_card_megabytes(commands: list[Command]) -> list[float]:
    """How far each command lowers the card's free memory, which nothing else may be changing."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)

    def free_bytes() -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        if driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) != 0:
            sys.exit("the driver did not report the card's memory")
        return free.value

    peaks = []
    for command in commands:
        before = least = free_bytes()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                least = min(least, free_bytes())
                time.sleep(0.005)
        if process.returncode != 0:
            sys.exit(f"{' '.join(map(str, command))} failed")
        peaks.append((before - least) / 1e6)
    driver.cuDevicePrimaryCtxRelease_v2(0)
    return peaks


def whole_jobs(setup: Setup, long_recordings: list[Path]) -> list[Row]:
    speech = ("--speech", str(setup.speech), *CUDA)
    mixed = setup.bench("sensevoice", *speech, "--clips", "512", "--seconds", "1", "30", "--mixed")[0]
    equal = setup.bench_case("sensevoice", f"512x{mixed['seconds']}", *CUDA)
    share = f"{mixed['ms']:.1f} ms, {equal['ms'] / mixed['ms']:.0%} of the rate of equal lengths"
    readings = [reading("512 clips of 1 to 30 s", share)]

    lengths = setup.bench("sensevoice", *speech, "--seconds", "30", "2.3", "8.7", "17.1")[1:]
    # The second call is the one that records a graph.
    stall = max(row[call] - row["ms"] for row in lengths for call in ("first_ms", "second_ms"))
    readings.append(
        reading("First or second call at a new length, worst of three", f"{stall:.1f} ms more than a warm one")
    )

    for case in PARAFORMER_CASES:
        figure = f"{setup.bench_case('paraformer', case, *CUDA)['ms']:.2f} ms"
        readings.append(reading(f"Paraformer q8, seeded: {work_of(case)}", figure))

    hours = {"16 kHz mono WAV": setup.recording(HOUR), "48 kHz stereo WAV": setup.recording(HOUR, 3, 2)}
    for name, path in (hours | {path.stem: path for path in long_recordings}).items():
        row = setup.bench_file(path, *CUDA)
        work = f"{row['seconds'] / 60:.0f} minutes from a file, {name}, with the VAD"
        readings.append(reading(work, f"{describe_long_file(row)}; the first time, {row['first_ms'] / 1000:.2f} s"))

    ours, context, nothing = median_seconds([setup.short_run(*CUDA), python(OPEN_CONTEXT), python("")], 5)
    figure = f"{ours:.2f} s, {ours - context + nothing:.2f} s more than a bare context"
    readings.append(reading("Whole process, 10 s clip", figure))

    clips = [setup.harken("bench", model, *speech, "--seconds", "30") for model in ("sensevoice", TURBO)]
    ours, turbo, context = peak_card_megabytes([*clips, python(OPEN_CONTEXT + "time.sleep(0.1)")])
    readings.append(reading("Card memory for a 30 s clip, context aside", f"{ours - context:.0f} MB"))
    return [*readings, reading("The same with large-v3-turbo, seeded", f"{turbo - context:.0f} MB")]


def measure(setup: Setup, rtx_30_kernels: Path | None, long_recordings: list[Path]) -> Row:
    os.environ["HARKEN_HOME"] = str(setup.work / "store")
    doctor = json.loads(output_of([setup.programs / "harken", "doctor", "--json", *CUDA]))
    return {
        "hardware": doctor["choice"].split(" (cuda:")[0],
        "readings": whole_jobs(setup, long_recordings),
        "rows": compare(setup, rtx_30_kernels),
    }
