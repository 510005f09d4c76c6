#!/usr/bin/env python3
"""Checks long files, word times, many files and hotwords with the small test SenseVoice.

It prints a Markdown table, and exits with 1 if a figure misses its limit. The test model knows only
synthetic speech, so its error rates compare ways of running it and say nothing about accuracy.
Needs espeak-ng, sox and jiwer. Run it on an otherwise idle machine.
"""

import argparse
import csv
import json
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jiwer
import numpy as np
from measuring import BENCH, SAMPLE_RATE, Command, Setup, median_seconds, output_of, write_wav

VOICES = {"en": "en-us", "zh": "cmn-latn-pinyin"}
ROW_MS = 60
SHORT_FILES = 1000
HOTWORDS = 1000


@dataclass
class Check:
    what: str
    figure: str
    limit: str
    met: bool


@dataclass
class Sentence:
    text: str
    path: Path
    samples: np.ndarray


@dataclass
class Bench:
    setup: Setup
    data: Path
    model: Path
    runs: int

    def command(self, *arguments: str | Path, model: Path | None = None) -> Command:
        vad: Command = [] if "--vad" in arguments else ["--vad", self.setup.vad]
        return [self.setup.programs / "harken", "-q", "--backend", "cpu", "-m", model or self.model, *vad, *arguments]

    def words(self, language: str) -> list[str]:
        return (self.data / f"toy/words-{language}.txt").read_text(encoding="utf-8").split()

    def speak(self, language: str, seconds: float) -> list[Sentence]:
        """Random sentences in the voices that the model was trained on."""
        generator, words = random.Random(language), self.words(language)
        folder = self.setup.work / language
        folder.mkdir()
        sentences: list[Sentence] = []
        while seconds > 0:
            chosen = generator.choices(words, k=generator.randint(4, 10))
            text = " ".join(chosen) + "." if language == "en" else "".join(chosen) + "。"
            voice = f"{VOICES[language]}+{generator.choice(['m1', 'm3', 'm7', 'f2', 'f4'])}"
            espeak = ["espeak-ng", "--stdout", "-v", voice, "-s", str(generator.randint(140, 200)), text]
            sound = subprocess.run(espeak, capture_output=True, check=True).stdout
            sox = ["sox", "-D", "-t", "wav", "-", "-r", str(SAMPLE_RATE), "-t", "s16", "-", "gain", "-3"]
            samples = np.frombuffer(subprocess.run(sox, input=sound, capture_output=True, check=True).stdout, "<i2")
            sentences.append(Sentence(text, write_wav(folder / f"{len(sentences):05}.wav", samples), samples))
            seconds -= len(trimmed(samples)) / SAMPLE_RATE
        return sentences

    def hotword_file(self, language: str) -> Path:
        """Words that no sentence was made from."""
        if language == "en":
            return self.data / "accuracy/distractors.txt"
        generator, characters = random.Random(0), sorted(set("".join(self.words(language))))
        names = ["".join(generator.choices(characters, k=generator.randint(3, 4))) for _ in range(HOTWORDS)]
        path = self.setup.work / "hotwords-zh.txt"
        path.write_text("\n".join(names), encoding="utf-8")
        return path


def trimmed(samples: np.ndarray) -> np.ndarray:
    loud = np.flatnonzero(np.abs(samples) > 30)
    return samples[loud[0] : loud[-1] + 1]


def error_percent(sentences: list[Sentence], command: Command) -> float:
    """Of English words and Chinese characters."""
    texts = " ".join(sentence.text for sentence in sentences), output_of(command)
    truth, heard = (" ".join(re.findall(r"[a-z']+|\w", text.lower())) for text in texts)
    return 100 * float(jiwer.wer(truth, heard))


def long_files(bench: Bench, language: str, sentences: list[Sentence]) -> Iterator[Check]:
    generator = random.Random(0)
    pauses = [np.zeros(int(generator.uniform(0, 1.5) * SAMPLE_RATE), "<i2") for _ in sentences]
    layouts = {
        "with pauses": [part for one, pause in zip(sentences, pauses, strict=True) for part in (one.samples, pause)],
        "without pauses": [trimmed(sentence.samples) for sentence in sentences],
    }
    alone = error_percent(sentences, bench.command(*(sentence.path for sentence in sentences)))
    for name, parts in layouts.items():
        path = write_wav(bench.setup.work / "long.wav", *parts)
        minutes = sum(map(len, parts)) / SAMPLE_RATE / 60
        variants: dict[str, Command] = {"": [], ", `--vad none`": ["--vad", "none"]}
        if name == "with pauses":
            variants[f", {HOTWORDS:,} hotwords not spoken"] = ["--hotwords-file", bench.hotword_file(language)]
        for variant, options in variants.items():
            joined = error_percent(sentences, bench.command(path, *options))
            what = f"Errors in {minutes:.0f} min of {language} {name}{variant}"
            yield Check(what, f"{joined:.2f}%; alone {alone:.2f}%", "0.5 points more", joined <= alone + 0.5)


def word_times(bench: Bench) -> Iterator[Check]:
    with (bench.data / "toy/word-times.tsv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["sensevoice_start_ms"] != "-"]
    worst = 0
    for clip in {row["file"] for row in rows}:
        command = bench.command("--vad", "none", "--no-itn", "--format", "json", bench.data / "toy" / clip)
        words = [word for segment in json.loads(output_of(command))["segments"] for word in segment["words"]]
        for word, row in zip(words, (row for row in rows if row["file"] == clip), strict=True):
            for edge in "start", "end":
                worst = max(worst, abs(round(1000 * word[edge]) - int(row[f"sensevoice_{edge}_ms"])))
    what = f"Times of {len(rows)} words, against the official code's"
    yield Check(what, f"at most {worst} ms off", f"{ROW_MS} ms", worst <= ROW_MS)


def many_files(bench: Bench, sentences: list[Sentence]) -> Iterator[Check]:
    folder, chosen = bench.setup.work / "short", sentences[:SHORT_FILES]
    folder.mkdir()
    for sentence in chosen:
        (folder / sentence.path.name).hardlink_to(sentence.path)
    whole = write_wav(bench.setup.work / "whole.wav", *(sentence.samples for sentence in chosen))
    commands = [bench.command(path, "--overwrite", "-o", f"{bench.setup.work}/results/") for path in (folder, whole)]
    apart, together = median_seconds(commands, bench.runs)
    figure = f"{together / apart:.0%} ({apart:.1f} s against {together:.1f} s)"
    yield Check(f"Rate of {len(chosen):,} short files, against one file", figure, "80%", together / apart >= 0.8)


def hotword_cost(bench: Bench, language: str, sentences: list[Sentence]) -> Iterator[Check]:
    """Whole processes, so reading and compiling the list are included."""
    for name, model, count in ("full-size seeded", bench.setup.seeded("sensevoice"), 20), ("test", bench.model, 200):
        parts = [sentence.samples for sentence in sentences[:count]]
        command = bench.command(write_wav(bench.setup.work / "timed.wav", *parts), model=model)
        plain, biased = median_seconds(
            [command, [*command, "--hotwords-file", bench.hotword_file(language)]], 3 * bench.runs
        )
        what = f"Cost of {HOTWORDS:,} {language} hotwords, {name} model, {sum(map(len, parts)) / SAMPLE_RATE:.0f} s"
        yield Check(
            what, f"{biased / plain - 1:+.1%} ({biased:.2f} s against {plain:.2f} s)", "10%", biased < 1.1 * plain
        )


def all_checks(bench: Bench, minutes: float) -> Iterator[Check]:
    yield from word_times(bench)
    for language in VOICES:
        sentences = bench.speak(language, 60 * minutes)
        yield from long_files(bench, language, sentences)
        yield from hotword_cost(bench, language, sentences)
        if language == "en":
            yield from many_files(bench, sentences)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the test data that docs/testing.md describes")
    parser.add_argument("model", type=Path, help="the small test SenseVoice")
    parser.add_argument("--programs", type=Path, default=BENCH.parent / "build/bin", metavar="FOLDER")
    parser.add_argument("--minutes", type=float, default=60, help="of speech in each language")
    parser.add_argument("--runs", type=int, default=3, help="of the long timings; the short ones get three times that")
    args = parser.parse_args()

    missed = False
    print("| Check | Figure | Limit | Met |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        setup = Setup(args.programs, Path(), args.data / "fsmn-vad/fsmn-vad.gguf", Path(work))
        for check in all_checks(Bench(setup, args.data, args.model, args.runs), args.minutes):
            print(f"| {check.what} | {check.figure} | {check.limit} | {'yes' if check.met else 'no'} |", flush=True)
            missed |= not check.met
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
