#!/usr/bin/env python3
"""Paraformer's CPU baseline: the funasr package's own int8 ONNX export, in ONNX Runtime.

Only the network is timed, with no front end or text. Weights are random, but for a predictor that
fires 4.5 times a second, as a seeded Paraformer's does.

Needs funasr, onnx and onnxruntime. The first run exports the model, which takes about two minutes.
Run it in turn with the program that it is compared with, on the same number of threads.
"""

import argparse
import contextlib
import functools
import json
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

INPUT, DIM, VOCAB, ROW_SECONDS, TOKENS_PER_SECOND = 560, 512, 8404, 0.06, 4.5
LAYER = {"attention_heads": 4, "linear_units": 2048, "kernel_size": 11}
CLASSES = {"encoder": "SANMEncoder", "predictor": "CifPredictorV2", "decoder": "ParaformerSANMDecoder"}


def export(folder: Path) -> None:
    import torch
    from torch.jit._script import script

    # The package's export was written for a PyTorch that had this name, and another default exporter.
    torch.jit.script = script
    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
    from funasr.models.paraformer.model import Paraformer
    from funasr.utils import export_utils

    model = Paraformer(
        **CLASSES,
        encoder_conf=LAYER | {"output_size": DIM, "num_blocks": 50, "input_layer": "pe"},
        predictor_conf={"idim": DIM, "l_order": 1, "r_order": 1, "tail_threshold": 0.45},
        decoder_conf=LAYER | {"num_blocks": 16, "att_layer_num": 16},
        input_size=INPUT,
        vocab_size=VOCAB,
        ctc_weight=0.0,
    )
    weight = TOKENS_PER_SECOND * ROW_SECONDS
    model.predictor.cif_output.weight.data *= 0.01
    model.predictor.cif_output.bias.data[:] = math.log(weight / (1 - weight))
    export_utils.export(model, quantize=True, output_dir=str(folder), init_param="", device="cpu", **CLASSES)
    (folder / "model.onnx").unlink()


def measure(session: onnxruntime.InferenceSession, seconds: float) -> dict[str, float]:
    rows = round(seconds / ROW_SECONDS)
    features = np.random.default_rng(0).standard_normal((1, rows, INPUT), np.float32)
    inputs = {"speech": features, "speech_lengths": np.array([rows], np.int32)}
    times = []
    for _ in range(8):
        start = time.perf_counter()
        _, tokens = session.run(None, inputs)
        times.append((time.perf_counter() - start) * 1000)
    return {"clips": 1, "seconds": seconds, "ms": round(statistics.median(times[1:]), 1), "tokens": int(tokens[0])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, nargs="+", default=[3, 10, 30])
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "paraformer-baseline")
    args = parser.parse_args()

    model = args.cache / "model_quant.onnx"
    if not model.exists():
        with contextlib.redirect_stdout(sys.stderr):
            export(args.cache)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(model, options)
    print(json.dumps([measure(session, seconds) for seconds in args.seconds]))


if __name__ == "__main__":
    main()
