#!/usr/bin/env python3
"""A second CPU baseline for Whisper: OpenVINO GenAI's pipeline with 8-bit weights, on real recordings.

It runs as whisper_cpu_baseline.py does, and prints the same rows. OpenVINO picks its own precision
for activations, which is bf16 on processors that have it.

Needs openvino-genai. The first run converts the model with `optimum-cli`, from optimum-intel. That
needs a PyTorch that still has torch.jit.trace, such as 2.11, and may be in another environment.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from faster_whisper import decode_audio
from whisper_cpu_baseline import SAMPLE_RATE

# Importing openvino reports usage over the network unless its telemetry package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

from openvino_genai import WhisperPipeline  # noqa: E402


def load(name: str, cache: Path, threads: int) -> WhisperPipeline:
    folder = cache / name
    if not (folder / "openvino_detokenizer.bin").exists():
        export = ["optimum-cli", "export", "openvino", "--weight-format", "int8", "--model", f"openai/{name}"]
        subprocess.run([*export, folder], stdout=sys.stderr, check=True)
    return WhisperPipeline(folder, "CPU", INFERENCE_NUM_THREADS=threads)


def measure(pipeline: WhisperPipeline, path: Path, language: str, repeats: int) -> dict[str, object]:
    samples = decode_audio(str(path)).tolist()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        text = pipeline.generate(samples, language=f"<|{language}|>", task="transcribe").texts[0].strip()
        times.append((time.perf_counter() - start) * 1000)
    seconds, ms = len(samples) / SAMPLE_RATE, statistics.median(times)
    return {"file": path.name, "seconds": round(seconds, 2), "ms": round(ms, 1), "text": text}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--model", default="whisper-base")
    parser.add_argument("--language", default="en")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "whisper-openvino-baseline")
    args = parser.parse_args()

    pipeline = load(args.model, args.cache, args.threads)
    measure(pipeline, args.files[0], args.language, 1)
    rows = [measure(pipeline, path, args.language, args.repeats) for path in args.files]
    print(json.dumps(rows, ensure_ascii=False))


if __name__ == "__main__":
    main()
