"""Times real Whisper on the CPU beside its baselines, and counts the errors of both in what they timed.

The baselines' first runs convert their models, which takes a few minutes more.
"""

import itertools
import sys
from dataclasses import dataclass
from pathlib import Path

import comparing
import jiwer
import numpy as np
import score
from comparing import MOST_SLOW_RUNS, THREADS, WHISPER_SECONDS, Comparison, installed, release
from faster_whisper import decode_audio
from measuring import BENCH, SAMPLE_RATE, Command, Row, Setup, describe_process, reading, write_wav

BASELINES = [
    ("faster-whisper", "faster_whisper", "whisper_cpu_baseline.py"),
    ("OpenVINO GenAI", "openvino_genai", "whisper_openvino_baseline.py"),
]
LONG_SECONDS = 600


@dataclass
class Speech:
    samples: np.ndarray
    text: str


def read_english(manifest: Path) -> list[Speech]:
    rows = [row for row in score.read(manifest).values() if row["language"] == "en"]
    return [Speech(decode_audio(str(manifest.parent / row["file"])), row["text"]) for row in rows]


def join(recordings: list[Speech], seconds: int) -> Speech:
    """Takes, in order, each recording that still fits, so that no word is cut. Long files repeat some."""
    chosen: list[Speech] = []
    room = seconds * SAMPLE_RATE
    for recording in itertools.chain(recordings, recordings):
        if len(recording.samples) <= room:
            chosen.append(recording)
            room -= len(recording.samples)
    if room > 0.2 * seconds * SAMPLE_RATE:
        sys.exit(f"the English recordings do not fill {seconds} s; give a manifest with more short ones")
    return Speech(np.concatenate([each.samples for each in chosen]), " ".join(each.text for each in chosen))


def with_errors(rows: list[Row], clips: list[Speech]) -> list[Row]:
    for row, clip in zip(rows, clips, strict=True):
        said, *heard = (" ".join(score.units(text, "en")) for text in (clip.text, *row["texts"]))
        row["errors"] = ", ".join(f"{jiwer.wer(said, text):.1%}" for text in heard)
    return rows


def measure(setup: Setup, manifest: Path, runs: int) -> Row:
    recordings = read_english(manifest)
    clips = {seconds: join(recordings, seconds) for seconds in (3, 10, 28, LONG_SECONDS)}
    files = {seconds: write_wav(setup.work / f"said-{seconds}.wav", clip.samples) for seconds, clip in clips.items()}

    def harken(command: str, model: str, *arguments: str | Path) -> Command:
        options = ["-m", model, "--backend", "cpu", "--language", "en", "-q", *THREADS]
        return [setup.programs / "harken", command, *options, *arguments]

    rows = []
    for model, lengths in WHISPER_SECONDS.items():
        paths = [files[seconds] for seconds in lengths]
        theirs = installed(BASELINES, ["--model", model, *THREADS, *paths])
        comparison = Comparison(model, harken("bench", model, "--json", *paths), theirs)
        timed = comparing.measure(comparison, min(runs, MOST_SLOW_RUNS) if "turbo" in model else runs)
        rows += with_errors(timed, [clips[seconds] for seconds in lengths])

    ours = harken("bench", "whisper-base", "--json", "--from-file", "--word-times", "--vad", setup.vad)
    batched: Command = [sys.executable, BENCH / "whisper_batched_baseline.py", *THREADS, files[LONG_SECONDS]]
    theirs = {f"faster-whisper {release('faster_whisper')}, batched": batched}
    comparison = Comparison("whisper-base, word times", [*ours, files[LONG_SECONDS]], theirs)
    rows += with_errors(comparing.measure(comparison, min(runs, MOST_SLOW_RUNS)), [clips[LONG_SECONDS]])

    warm = comparing.run([*ours, files[10]])[0]["ms"] / 1000
    figure = describe_process(harken("transcribe", "whisper-base", "--vad", setup.vad, files[10]), warm)
    return {
        "hardware": f"{comparing.describe_processor(rows[0]['device'])}: Whisper",
        "rows": rows,
        "subject": "whisper-base, with its 8-bit copy cached",
        "readings": [reading("Whole process, 10 s clip, 2 threads", figure)],
    }
