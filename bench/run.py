#!/usr/bin/env python3
"""Times this machine beside the baselines, and rewrites its tables and the chart in docs/benchmarks.md.

Needs requirements.txt, and for the GPU a PyTorch with CUDA. Run it on an otherwise idle machine.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import cpu_jobs
import gpu
import report
from measuring import BENCH, Row, Setup, output_of


def measure_cpu(setup: Setup, clips: list[Path]) -> Row:
    saved = setup.work / "cpu.json"
    models = ["--sensevoice", str(setup.seeded("sensevoice")), "--whisper", *(["whisper-base"] if clips else [])]
    models += ["--paraformer", str(setup.seeded("paraformer"))]
    harken = setup.programs / "harken"
    output_of([sys.executable, BENCH / "cpu.py", *clips, setup.speech, "--harken", harken, "--json", saved, *models])
    result: Row = json.loads(saved.read_text())
    return result | {"readings": cpu_jobs.whole_jobs(setup)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, nargs="?", help="some minutes of speech, as a 16 kHz mono WAV file")
    parser.add_argument("--vad", type=Path, help="fsmn-vad.gguf")
    parser.add_argument("--on", nargs="+", choices=["cpu", "gpu"], default=["cpu", "gpu"])
    parser.add_argument("--programs", type=Path, default=BENCH.parent / "build/bin", metavar="FOLDER")
    parser.add_argument("--clips", type=Path, nargs="+", default=[], help="short English clips, for real Whisper")
    parser.add_argument("--long", type=Path, nargs="+", default=[], help="more long recordings for the GPU")
    parser.add_argument("--rtx-30-kernels", type=Path, metavar="FILE", help="a kernel set built for 86-virtual")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the results here, and leave the docs alone")
    parser.add_argument("--load", type=Path, metavar="FILE", help="put saved results in the docs, and time nothing")
    args = parser.parse_args()
    if not args.load and not (args.speech and args.vad):
        parser.error("give a recording and --vad, or --load")

    results = json.loads(args.load.read_text()) if args.load else []
    with tempfile.TemporaryDirectory() as work:
        setup = Setup(args.programs, args.speech, args.vad, Path(work))
        if "cpu" in args.on and not args.load:
            results.append(measure_cpu(setup, args.clips))
        if "gpu" in args.on and not args.load:
            results.append(gpu.measure(setup, args.rtx_30_kernels, args.long))
    if args.save:
        args.save.write_text(json.dumps(results, indent=1) + "\n")
    else:
        report.publish(results, BENCH.parent / "docs/benchmarks.md")


if __name__ == "__main__":
    main()
