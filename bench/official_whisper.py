#!/usr/bin/env python3
"""Transcripts by the official Whisper code, to compare error rates with.

It runs transformers in f32: greedy, times on, language given, each clip whole. The output is a
transcripts file for score.py and for accuracy.py's --official.
"""

import argparse
import csv
import subprocess
from pathlib import Path

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

SAMPLE_RATE = 16000


def decode(path: Path) -> np.ndarray:
    command = ["ffmpeg", "-v", "error", "-i", str(path), "-ac", "1", "-ar", str(SAMPLE_RATE), "-f", "s16le", "-"]
    pcm = subprocess.run(command, check=True, capture_output=True).stdout
    return np.frombuffer(pcm, np.int16).astype(np.float32) / 32768


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a hub name or a folder")
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth clip")
    args = parser.parse_args()

    processor = WhisperProcessor.from_pretrained(args.model)
    model = WhisperForConditionalGeneration.from_pretrained(args.model, dtype=torch.float32)
    with args.manifest.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    print("file\tlanguage\ttext")
    for row in rows[:: args.every]:
        samples = decode(args.manifest.parent / row["file"])
        features = processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        ids = model.generate(features, language=row["language"], task="transcribe", return_timestamps=True)
        text = processor.batch_decode(ids, skip_special_tokens=True)[0].strip()
        print(row["file"], row["language"], text, sep="\t", flush=True)


if __name__ == "__main__":
    main()
