#!/usr/bin/env python3
"""Times the Python and .NET packages against the C API, on a short clip in memory and on a long file.

In each binding's own process, its call and the same call from C take turns on one model. The cost is the median of
the pairs' differences. It needs NumPy and the .NET runtime.
"""

import argparse
import ctypes
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def measure_python(args: argparse.Namespace) -> Iterator[Row]:
    """Also leaves the clip's samples in the folder."""
    sys.path.insert(0, str(args.folder / "python"))
    import harken

    time_c_call = ctypes.CDLL(str(args.folder / "dotnet/libc_call.so")).time_c_call
    pointer, string = ctypes.c_void_p, ctypes.c_char_p
    time_c_call.argtypes = [pointer, pointer, string, pointer, ctypes.c_size_t, string]
    time_c_call.restype = ctypes.c_double
    samples = harken.decode_audio(args.clip)
    samples.tofile(args.folder / "clip.f32")

    def measure(model: harken.Model, path: Path | None, with_words: bool) -> list[list[float]]:
        audio = path or samples
        text = model.transcribe(audio, language="en").text
        library, handle = harken._native.library()._handle, model._open_handle().pointer

        def from_c() -> float:
            address = samples.ctypes.data
            return float(time_c_call(library, handle, path and bytes(path), address, samples.size, text.encode()))

        def from_python() -> float:
            start = time.perf_counter()
            transcript = model.transcribe(audio, language="en")
            is_right = transcript.text == text and (not with_words or transcript.segments[0].words)
            del transcript
            return (time.perf_counter() - start) * 1000 if is_right else -1

        pairs: list[list[float]] = []
        end = time.monotonic() + args.seconds
        while len(pairs) < 6 or time.monotonic() < end:
            pairs.append([from_python(), from_c()][::-1] if len(pairs) % 2 else [from_c(), from_python()])
        return pairs

    with harken.Model(args.model, vad=args.vad) as model:
        for path in (None, args.long):
            for call, with_words in {"Python `transcribe`": False, "Python, with every word read": True}.items():
                pairs = measure(model, path, with_words)
                yield {"call": call, "is_file": bool(path), "device": model.device.name, "pairs": pairs}


def measure_dotnet(args: argparse.Namespace) -> Iterator[Row]:
    inputs = ["pairs", args.model, args.vad, args.folder / "clip.f32", args.long, str(args.seconds)]
    printed = subprocess.run([args.folder / "dotnet/Bench", *inputs], check=True, stdout=subprocess.PIPE).stdout
    yield from map(json.loads, printed.splitlines())


def describe(row: Row) -> str:
    if min(map(min, row["pairs"])) < 0:
        sys.exit(f"{row['call']} and the C API gave different texts")
    base = statistics.median(c for c, _ in row["pairs"])
    low, cost, high = statistics.quantiles([binding - c for c, binding in row["pairs"]])
    cells = [row["call"], "long file" if row["is_file"] else "clip", row["device"], str(len(row["pairs"]))]
    cells += [f"{base:.2f}", f"{cost:+.3f} ({cost / base:+.1%})", f"{low:+.3f} to {high:+.3f}"]
    return f"| {' | '.join(cells)} | {'yes' if cost <= max(0.1, 0.03 * base) else 'no'} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve(), help="that install.py made")
    parser.add_argument("--model", required=True)
    parser.add_argument("--vad", required=True, help="fsmn-vad.gguf")
    parser.add_argument("--clip", type=Path, required=True, help="a few seconds of English")
    parser.add_argument("--long", type=Path, required=True, help="some minutes of English")
    parser.add_argument("--seconds", type=float, default=10, help="to spend on each row")
    args = parser.parse_args()
    print("| Call | Input | Device | Pairs | C API, ms | More, ms | Quartiles | Within 0.1 ms or 3% |")
    print("|---|---|---|--:|--:|--:|--:|---|")
    for measure in (measure_python, measure_dotnet):
        for row in measure(args):
            print(describe(row), flush=True)


if __name__ == "__main__":
    main()
