#!/usr/bin/env python3
"""Times this machine beside the baselines, and rewrites its tables and the chart in docs/benchmarks.md.

Needs requirements.txt, and for the GPU a PyTorch with CUDA. Run it on an otherwise idle machine.
"""

import argparse
import json
import tempfile
from pathlib import Path

import cpu
import cpu_seeded_whisper
import gpu
import report
from measuring import BENCH, Setup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, nargs="?", help="some minutes of speech, as a 16 kHz mono WAV file")
    parser.add_argument("--vad", type=Path, help="fsmn-vad.gguf")
    parser.add_argument("--on", nargs="*", choices=["cpu", "gpu"], default=["cpu", "gpu"])
    parser.add_argument("--whisper", type=Path, metavar="MANIFEST", help="also time real Whisper on the CPU with these")
    parser.add_argument("--seeded-whisper", action="store_true", help="or seeded Whisper, with no network")
    parser.add_argument("--runs", type=int, default=5, help="of each program on the CPU")
    parser.add_argument("--programs", type=Path, default=BENCH.parent / "build/bin", metavar="FOLDER")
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
            results.append(cpu.measure(setup, args.runs))
        if args.whisper and not args.load:
            import cpu_whisper  # only this needs faster-whisper and the scorer's packages

            results.append(cpu_whisper.measure(setup, args.whisper, args.runs))
        if args.seeded_whisper and not args.load:
            results.append(cpu_seeded_whisper.measure(setup, args.runs))
        if "gpu" in args.on and not args.load:
            results.append(gpu.measure(setup, args.rtx_30_kernels, args.long))
    if args.save:
        args.save.write_text(json.dumps(results, indent=1) + "\n")
    else:
        report.publish(results, BENCH.parent / "docs/benchmarks.md")


if __name__ == "__main__":
    main()
