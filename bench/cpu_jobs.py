"""Times whole jobs on the CPU: a process from start to exit, and a long file on all cores."""

import os
from pathlib import Path

from measuring import HOUR, Row, Setup, describe_long_file, median_seconds, reading, whole_process

CPU = ("--backend", "cpu")


def physical_cores() -> int:
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({Path(topology.format(cpu)).read_text() for cpu in os.sched_getaffinity(0)})


def whole_jobs(setup: Setup) -> list[Row]:
    two_threads = (*CPU, "--threads", "2")
    warm = setup.bench_case("sensevoice", "1x10", *two_threads)["ms"] / 1000
    command = setup.short_run(*two_threads)
    seconds = median_seconds([command], 7)[0]
    figure = f"{seconds:.2f} s, {seconds - warm:.2f} s more than a warm call; {whole_process(command)[1]:.0f} MB"
    readings = [reading("Whole process, 10 s clip, 2 threads", figure)]

    cores = physical_cores()
    if cores > 2:
        # One thread would take minutes for the hour, and its rate does not depend on the length.
        alone = setup.bench_file(setup.recording(120), *CPU, "--threads", "1")
        together = setup.bench_file(setup.recording(HOUR), *CPU, "--threads", str(cores))
        gain = alone["ms"] / alone["speech_seconds"] / (together["ms"] / together["speech_seconds"])
        figure = f"{describe_long_file(together)}, {gain:.1f} times one thread's rate: {gain / cores:.0%} of linear"
        readings.append(reading(f"An hour's WAV with the VAD, {cores} cores", figure))
    return readings
