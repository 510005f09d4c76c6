#!/usr/bin/env python3
"""The CPU baseline for a long file: faster-whisper's batched pipeline, with its VAD and word times.

It has int8 weights, one beam and the language given, and prints a row as whisper_cpu_baseline.py does.
The time is that of one warm pass from the file to its words.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from faster_whisper import BatchedInferencePipeline, decode_audio
from whisper_cpu_baseline import SAMPLE_RATE, load

WARM_UP_SECONDS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default="whisper-base")
    parser.add_argument("--language", default="en")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "whisper-baseline")
    args = parser.parse_args()
    pipeline = BatchedInferencePipeline(load(args.model, args.cache, args.threads))

    def transcribe(sound: str | np.ndarray) -> str:
        segments, _ = pipeline.transcribe(sound, language=args.language, beam_size=1, word_timestamps=True)
        return "".join(segment.text for segment in segments).strip()

    samples = decode_audio(str(args.file))
    transcribe(samples[: WARM_UP_SECONDS * SAMPLE_RATE])
    start = time.perf_counter()
    text = transcribe(str(args.file))
    ms = (time.perf_counter() - start) * 1000
    row = {"file": args.file.name, "seconds": round(len(samples) / SAMPLE_RATE, 2), "ms": round(ms, 1), "text": text}
    print(json.dumps([row], ensure_ascii=False))


if __name__ == "__main__":
    main()
