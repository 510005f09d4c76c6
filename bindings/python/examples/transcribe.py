"""Prints a recording's segments, and what ran: python transcribe.py talk.mp3 [MODEL]"""

import sys

import harken


def show(progress: harken.Progress) -> None:
    print(f"\r{progress.activity} {progress.subject}: {progress.done / 1e6:.0f} MB", end="", file=sys.stderr)


with harken.Model(sys.argv[2] if len(sys.argv) > 2 else "whisper-tiny", progress=show) as model:
    segments, info = model.transcribe(sys.argv[1])
    print(f"{info.model} on {info.device}: {model.device.reason}", file=sys.stderr)
    for segment in segments:
        print(f"[{segment.start:.2f} -> {segment.end:.2f}] {segment.text}")
