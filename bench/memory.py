#!/usr/bin/env python3
"""Harken's peak memory over ten minutes and over ten hours of speech from a pipe. Needs sox."""

import argparse
import shlex
from pathlib import Path

from measuring import BENCH, whole_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--harken", type=Path, default=BENCH.parent / "build/bin/harken")
    parser.add_argument("speech", type=Path, help="a recording, which is played over and over")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for harken, such as -m whisper-tiny")
    args = parser.parse_args()

    for minutes in 10, 600:
        play = ["sox", "-V1", str(args.speech), "-t", "wav", "-", "repeat", "-", "trim", "0", f"{minutes}:00"]
        listen = [str(args.harken), "--quiet", *args.options, "-"]
        seconds, megabytes = whole_process(
            ["bash", "-c", f"set -o pipefail; {shlex.join(play)} | {shlex.join(listen)}"]
        )
        print(f"{minutes} minutes: {megabytes:.0f} MB, in {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
