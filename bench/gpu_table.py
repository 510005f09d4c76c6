#!/usr/bin/env python3
"""Prints the rows that gpu.sh gathered as a Markdown table."""

import argparse
import json
from pathlib import Path
from typing import Any


def read_rows(path: Path) -> list[dict[str, Any]]:
    """Each line of the file is a row or a list of rows."""
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    return [row for line in lines for row in (line if isinstance(line, list) else [line])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()

    print("| Model | Clips | Tokens a clip | Harken, ms | PyTorch, ms | Ratio | Card |")
    print("|---|---|---|---|---|---|---|")
    for model in args.models:
        harken = read_rows(args.folder / f"{model}.harken.json")
        baseline = read_rows(args.folder / f"{model}.baseline.json")
        for ours, theirs in zip(harken, baseline, strict=True):
            print(
                f"| {model} | {ours['clips']} × {ours['seconds']:g} s | {ours['tokens']} "
                f"| {ours['ms']:.2f} | {theirs['ms']:.2f} | {theirs['ms'] / ours['ms']:.2f} "
                f"| {ours['device']} |"
            )


if __name__ == "__main__":
    main()
