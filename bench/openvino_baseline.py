#!/usr/bin/env python3
"""A second CPU baseline: the model that onnx_baseline.py exports, in OpenVINO.

Only the network is timed, and every choice favours the baseline: the model is compiled for each
length, and the faster of signed and unsigned weights counts. OpenVINO picks its own precision for
what is not int8, which is bf16 on processors that have it.

Needs openvino, and what onnx_baseline.py needs.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import onnx_baseline

# Importing openvino reports usage over the network unless its telemetry package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # type: ignore[import-untyped]  # noqa: E402


class Session:
    """The one method of an ONNX Runtime session that onnx_baseline.median_ms() calls."""

    def __init__(self, path: Path, threads: int) -> None:
        self.core = openvino.Core()
        self.model = self.core.read_model(path)
        self.settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        self.shape: tuple[int, ...] = ()

    def run(self, _outputs: None, inputs: dict[str, Any]) -> None:
        if inputs["x"].shape != self.shape:  # in the first run, which is not counted
            self.shape = inputs["x"].shape
            self.model.reshape({"x": list(self.shape)})
            self.request = self.core.compile_model(self.model, "CPU", self.settings).create_infer_request()
        self.request.infer(inputs, share_inputs=True, share_outputs=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, nargs="+", default=[3, 10, 30])
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "onnx-baseline")
    args = parser.parse_args()

    paths = [args.cache / f"{name}.onnx" for name in onnx_baseline.WEIGHT_TYPES]
    if not all(path.exists() for path in paths):
        args.cache.mkdir(parents=True, exist_ok=True)
        onnx_baseline.export(args.cache)
    best = dict.fromkeys(args.seconds, float("inf"))
    for path in paths:
        session = Session(path, args.threads)
        for seconds in args.seconds:
            best[seconds] = min(best[seconds], onnx_baseline.median_ms(session, seconds))
    print(json.dumps([{"clips": 1, "seconds": s, "ms": round(ms, 1)} for s, ms in best.items()]))


if __name__ == "__main__":
    main()
