#!/usr/bin/env python3
"""The CPU baseline for Whisper on a machine without the real weights: CTranslate2, which faster-whisper runs on.

It converts a folder from `harken-seed` to int8, and writes as many tokens as Harken does with it. Each time is the
warm median from features to token ids, greedy. Needs ctranslate2, and transformers and torch to convert.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import ctranslate2
import numpy as np

FRAMES = 3000
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


def convert(seeded: Path, folder: Path) -> None:
    from ctranslate2.converters.transformers import WhisperLoader
    from transformers import WhisperForConditionalGeneration

    tokenizer = json.loads((seeded / "tokenizer.json").read_text(encoding="utf-8"))
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    spec = WhisperLoader().get_model_spec(WhisperForConditionalGeneration.from_pretrained(seeded))
    spec.register_vocabulary(sorted(ids, key=ids.get))
    spec.validate()
    spec.optimize("int8")
    folder.mkdir(exist_ok=True)
    spec.save(str(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeded", type=Path)
    parser.add_argument("--seconds", type=float, nargs="+", default=[3, 10, 28])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    folder = args.seeded.with_name(f"{args.seeded.name}-ctranslate2")
    if not (folder / "model.bin").exists():
        convert(args.seeded, folder)
    config = json.loads((args.seeded / "config.json").read_text())
    model = ctranslate2.models.Whisper(str(folder), compute_type="int8", intra_threads=args.threads)
    features = np.random.default_rng(1).standard_normal((1, config["num_mel_bins"], FRAMES), np.float32)

    def milliseconds(seconds: float) -> float:
        tokens = round(seconds * config["harken_tokens_per_second"])
        start = time.perf_counter()
        # It writes half of max_length.
        options = {"beam_size": 1, "max_length": 2 * tokens, "suppress_tokens": [config["eos_token_id"]]}
        (result,) = model.generate(ctranslate2.StorageView.from_array(features), [PROMPT], **options)
        assert len(result.sequences_ids[0]) == tokens
        return (time.perf_counter() - start) * 1000

    milliseconds(min(args.seconds))
    times = [statistics.median(milliseconds(seconds) for _ in range(args.repeats)) for seconds in args.seconds]
    print(
        json.dumps([{"seconds": seconds, "ms": round(ms, 1)} for seconds, ms in zip(args.seconds, times, strict=True)])
    )


if __name__ == "__main__":
    main()
