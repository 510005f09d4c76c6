#!/usr/bin/env python3
"""Whisper on long files, word times and hotwords, as a Markdown table. The exit status is 1 on a miss.

The folder is the accuracy/ of docs/testing.md. The baseline is faster-whisper with int8 weights, its
VAD and its other defaults, which include five beams; Harken runs with its own defaults.
"""

import argparse
import difflib
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jiwer
import numpy as np
import score
from faster_whisper import decode_audio
from measuring import write_wav
from whisper_cpu_baseline import SAMPLE_RATE, load

Words = list[tuple[str, float]]  # each with its start in seconds


@dataclass
class Heard:
    text: str
    words: Words


@dataclass
class Row:
    what: str
    ours: str
    against: str
    met: bool


@dataclass
class Setup:
    folder: Path
    harken: str
    model: str
    cache: Path
    scratch: Path

    def transcribe(self, files: list[Path], *options: str) -> list[Heard]:
        command = [self.harken, "--quiet", "--format", "json", "--language", "en", "-m", self.model, *options]
        output = subprocess.run([*command, *files], check=True, stdout=subprocess.PIPE).stdout
        return [
            Heard(result["text"], [(w["word"], w["start"]) for part in result["segments"] for w in part["words"]])
            for result in map(json.loads, output.splitlines())
        ]

    def baseline(self, file: Path) -> Heard:
        model = load(self.model, self.cache, threads=2)
        parts = list(model.transcribe(str(file), language="en", word_timestamps=True, vad_filter=True)[0])
        return Heard("".join(p.text for p in parts), [(w.word, w.start) for p in parts for w in p.words])


def errors(truths: list[str], heard: list[Heard]) -> tuple[int, float]:
    """Their count, and the rate in percent."""
    said, written = ([" ".join(score.units(t, "en")) for t in side] for side in (truths, [h.text for h in heard]))
    result = jiwer.process_words(said, written)
    return result.substitutions + result.deletions + result.insertions, 100 * result.wer


def bare_words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9']+", text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


def read_text_grid(path: Path) -> Words:
    """The first tier of a TextGrid in the short format."""
    tier = path.read_text(encoding="utf-8").split('"IntervalTier"')[1]
    return [(word, float(start)) for start, word in re.findall(r'^([\d.]+)\n[\d.]+\n"(.+)"$', tier, re.MULTILINE)]


def start_error_ms(truth: Words, heard: Words) -> float:
    """The mean over the words that were heard rightly."""
    said, written = (["".join(bare_words(word)) for word, _ in side] for side in (truth, heard))
    blocks = difflib.SequenceMatcher(None, said, written, autojunk=False).get_matching_blocks()
    return 1000 * statistics.mean(abs(truth[a + i][1] - heard[b + i][1]) for a, b, n in blocks for i in range(n))


def joined_clips(setup: Setup, files: list[Path], truths: list[str], alone: list[Heard]) -> Iterator[Row]:
    pause = np.zeros(SAMPLE_RATE // 2)
    samples = np.concatenate([part for file in files for part in (decode_audio(str(file)), pause)])
    joined = write_wav(setup.scratch / "joined.wav", samples)
    rate, rate_alone = errors([" ".join(truths)], setup.transcribe([joined]))[1], errors(truths, alone)[1]
    what = f"Word errors, {len(files)} English clips joined"
    yield Row(what, f"{rate:.1f}%", f"{rate_alone:.1f}% alone, plus 1.5", rate <= rate_alone + 1.5)


def long_files(setup: Setup) -> Iterator[Row]:
    folder = setup.folder / "long"
    timed = read_text_grid(folder / "aligned.TextGrid")
    truths = {
        "meeting.flac": json.loads((folder / "meeting.json").read_text(encoding="utf-8"))["text"],
        "aligned.wav": " ".join(word for word, _ in timed),
    }
    for name, truth in truths.items():
        both = [*setup.transcribe([folder / name]), setup.baseline(folder / name)]
        ours, theirs = (errors([truth], [heard])[1] for heard in both)
        yield Row(f"Word errors, {name}", f"{ours:.1f}%", f"{theirs:.1f}% by faster-whisper", ours <= theirs)
        if name == "aligned.wav":
            ours, theirs = (start_error_ms(timed, heard.words) for heard in both)
            what = f"Mean error of word starts, {name}"
            yield Row(what, f"{ours:.0f} ms", f"{theirs:.0f} ms by faster-whisper", ours <= theirs)


def hotwords(setup: Setup, clips: list[dict[str, str]], alone: list[Heard]) -> Iterator[Row]:
    least_heard = 56
    rare = [Counter(filter(None, clip["rare"].split(","))) for clip in clips]
    listed = [*sum(rare, Counter[str]()), *(setup.folder / "distractors.txt").read_text(encoding="utf-8").split()]
    path = setup.scratch / "hotwords.txt"
    path.write_text("\n".join(listed), encoding="utf-8")
    biased = setup.transcribe([setup.folder / clip["file"] for clip in clips], "--hotwords-file", str(path))

    found, found_plain = (
        sum((own & Counter(bare_words(h.text))).total() for own, h in zip(rare, heard, strict=True))
        for heard in (biased, alone)
    )
    what = f"Rare words heard of {sum(own.total() for own in rare)}, with {len(listed):,} hotwords"
    yield Row(what, str(found), f"at least {least_heard}; {found_plain} without", found >= least_heard)
    count, count_plain = (errors([clip["text"] for clip in clips], heard)[0] for heard in (biased, alone))
    yield Row("Word errors with those hotwords", str(count), f"{count_plain} without", count <= count_plain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--harken", default="build/bin/harken")
    parser.add_argument("--model", default="whisper-base")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "whisper-baseline")
    args = parser.parse_args()

    clips = [clip for clip in score.read(args.folder / "manifest.tsv").values() if clip["language"] == "en"]
    files = [args.folder / clip["file"] for clip in clips]
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(args.folder, args.harken, args.model, args.cache, Path(scratch))
        alone = setup.transcribe(files)
        rows = [
            *joined_clips(setup, files, [clip["text"] for clip in clips], alone),
            *long_files(setup),
            *hotwords(setup, clips, alone),
        ]
    print(f"| With {args.model} | Harken | Against | Met |\n|---|---|---|---|")
    for row in rows:
        print(f"| {row.what} | {row.ours} | {row.against} | {'yes' if row.met else 'no'} |")
    sys.exit(0 if all(row.met for row in rows) else 1)


if __name__ == "__main__":
    main()
