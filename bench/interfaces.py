#!/usr/bin/env python3
"""Times whole jobs through the command line, C, the server, Python and .NET, and checks that their results agree.

Each figure is for a whole process, from its start until the last result is on disk. Run it on an otherwise idle
machine.
"""

import argparse
import random
import sys
import tempfile
import time
import wave
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from measuring import BENCH, HOUR, SAMPLE_RATE, Command, Setup, whole_process, write_wav
from serving import Client, serving, upload

CLIENTS = 16
FEATURES = {"text": ("txt", False), "subtitles": ("srt", False), "hotwords": ("txt", True)}

Cost = tuple[float, float]  # seconds, peak megabytes


@dataclass
class Job:
    setup: Setup
    installed: Path
    model: str
    form: str
    hotwords: str
    files: list[Path]

    def harken(self, command: str) -> Command:
        options: Command = ["-q", "-m", self.model, "--vad", self.setup.vad, "--language", "en"]
        return [self.setup.programs / "harken", command, *options]

    def arguments(self, results: Path) -> Command:
        return [self.model, self.setup.vad, self.form, self.hotwords, results, *self.files]


def by_command(job: Job, results: Path) -> Cost:
    hotwords = ["--hotwords", job.hotwords] if job.hotwords else []
    return whole_process([*job.harken("transcribe"), *hotwords, "--format", job.form, "-o", results, *job.files])


def by_server(job: Job, results: Path) -> Cost:
    """Each request brings the hotwords, as a client's would."""
    fields = {"response_format": job.form.replace("txt", "text")} | ({"hotwords": job.hotwords} if job.hotwords else {})
    start = time.perf_counter()
    with serving(job.harken("serve")) as server:

        def send(files: list[Path]) -> None:
            with closing(Client(server.port)) as client:
                for file in files:
                    status, text = client.ask(upload(file.read_bytes(), **fields))
                    if status != 200:
                        sys.exit(f"the server answered {status} for {file}")
                    (results / f"{file.stem}.{job.form}").write_text(text, encoding="utf-8")

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(send, [job.files[first::CLIENTS] for first in range(min(CLIENTS, len(job.files)))]))
        return time.perf_counter() - start, server.resident_mb(at_peak=True)


INTERFACES: dict[str, Callable[[Job, Path], Cost]] = {
    "Command": by_command,
    "C": lambda job, results: whole_process([job.installed / "dotnet/c_job", *job.arguments(results)]),
    "Server": by_server,
    "Python": lambda job, results: whole_process(
        [sys.executable, job.installed / "python/job.py", *job.arguments(results)]
    ),
    ".NET": lambda job, results: whole_process([job.installed / "dotnet/Bench", "job", *job.arguments(results)]),
}


def make_inputs(setup: Setup, scale: float) -> dict[str, list[Path]]:
    """The short files are 1 to 6 s from random places in the speech."""
    with wave.open(str(setup.speech)) as file:
        speech = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    generator = random.Random(0)

    def cut(name: str, seconds: float) -> Path:
        length = int(seconds * SAMPLE_RATE)
        first = generator.randrange(len(speech) - length)
        return write_wav(setup.work / f"{name}.wav", speech[first : first + length])

    seconds, count = round(HOUR * scale), round(1000 * scale)
    return {
        "1 s": [cut("second", 1)],
        f"{seconds // 60} min": [setup.recording(seconds)],
        f"{count:,} files": [cut(f"short-{index}", generator.uniform(1, 6)) for index in range(count)],
    }


def measure(job: Job, runs: int) -> list[Cost]:
    """Each interface's fastest run."""
    costs: dict[str, list[Cost]] = {name: [] for name in INTERFACES}
    expected = None
    for name, run in [*INTERFACES.items()] * runs:
        with tempfile.TemporaryDirectory() as folder:
            costs[name].append(run(job, Path(folder)))
            results = [Path(folder, f"{file.stem}.{job.form}").read_text("utf-8").strip() for file in job.files]
        expected = expected or results
        if results != expected:
            sys.exit(f"{name} gave other results than the command, with {job.model} as {job.form}")
    return [min(each) for each in costs.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("installed", type=Path, help="the folder that bindings/install.py made")
    parser.add_argument("speech", type=Path, help="some minutes of English, as a 16 kHz mono WAV file")
    parser.add_argument("--model", required=True)
    parser.add_argument("--vad", type=Path, required=True, help="fsmn-vad.gguf")
    parser.add_argument("--hotwords", type=Path, required=True, help="a file with one on each line")
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--scale", type=float, default=1, help="of the hour and of the 1,000 files")
    parser.add_argument("--runs", type=int, default=1, help="of the long jobs; the 1 s clip gets five times that")
    parser.add_argument("--programs", type=Path, default=BENCH.parent / "build/bin", metavar="FOLDER")
    args = parser.parse_args()

    hotwords = ",".join(args.hotwords.read_text("utf-8").splitlines())
    print(f"| Job | Input | {' | '.join(INTERFACES)} |\n|---|---|{'--:|' * len(INTERFACES)}")
    with tempfile.TemporaryDirectory() as work:
        setup = Setup(args.programs, args.speech, args.vad, Path(work))
        inputs = make_inputs(setup, args.scale)
        for feature in args.features:
            form, has_hotwords = FEATURES[feature]
            for name, files in inputs.items():
                job = Job(setup, args.installed, args.model, form, hotwords if has_hotwords else "", files)
                costs = measure(job, args.runs * (5 if name == "1 s" else 1))
                cells = [f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in costs]
                print(f"| {feature} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
