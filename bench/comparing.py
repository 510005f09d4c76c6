"""Times Harken and its baselines on the CPU in turns. Each keeps its best warm median."""

import json
import platform
import re
import sys
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from measuring import BENCH, Command, Row, output_of

Baseline = tuple[str, str, str]  # title, module, script

THREADS = ["--threads", "2"]
# A program that was this many times slower than the baseline, at every length, gets no more runs.
HOPELESS = 2.0
MOST_SLOW_RUNS = 3  # of the work that takes a minute a run
WHISPER_SECONDS = {"whisper-base": [3, 10, 28], "whisper-small": [3, 10, 28], "whisper-large-v3-turbo": [10]}


@dataclass
class Comparison:
    model: str
    ours: Command
    theirs: dict[str, Command]


def release(package: str) -> str:
    return ".".join(version(package).split(".")[:2])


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


def run(command: Command) -> list[Row]:
    rows: list[Row] = json.loads(output_of(command).splitlines()[-1])
    return rows


def best_rows(runs: list[list[Row]]) -> list[Row]:
    return [min(rows, key=lambda row: row["ms"]) for rows in zip(*runs, strict=True)]


def measure(comparison: Comparison, runs: int) -> list[Row]:
    """A row for each length, in which the fastest other program is the baseline."""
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
                "device": row["device"],
                "ms": round(row["ms"], 1),
                "baseline": baseline,
                "baseline_ms": times.pop(baseline),
                "others": times,
                "texts": [row.get("text"), theirs[baseline][0][index].get("text")],
            }
        )
    return rows


def describe_processor(device: str) -> str:
    """Harken runs the best instruction set that it finds, so its choice gives the class."""
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = found[1] if found else platform.processor() or platform.machine()
    classes = {"AMX": "AMX", "VNNI": "VNNI", "AVX-512": "AVX-512 without VNNI", "AVX2": "AVX2 only"}
    kind = next((label for key, label in classes.items() if key in device), "other")
    return f"{name}, {kind}"
