#!/usr/bin/env python3
"""Error rates of `harken` on a manifest of recordings, as score.py defines them.

Options after -- go to harken, for example: -- -m whisper-base --vad none
The manifest is tab-separated, with the columns file, language and text. Each clip's language is
given unless --detect. The exit status is 1 if a limit is passed.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import jiwer
import score

Rows = dict[str, dict[str, str]]


def transcribe(harken: str, options: list[str], folder: Path, rows: Rows, detect: bool) -> Rows:
    heard: Rows = {}
    for language in sorted({row["language"] for row in rows.values()}):
        files = [file for file, row in rows.items() if row["language"] == language]
        command = [harken, "--quiet", "--format", "json", "--language", "auto" if detect else language, *options]
        output = subprocess.run([*command, *(folder / file for file in files)], check=True, stdout=subprocess.PIPE)
        for file, line in zip(files, output.stdout.splitlines(), strict=True):
            result = json.loads(line)
            heard[file] = {"file": file, "language": result["language"] or "", "text": result["text"]}
    return heard


def write(path: Path, rows: Rows) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", quoting=csv.QUOTE_NONE, quotechar=None, lineterminator="\n")
        writer.writerow(["file", "language", "text"])
        writer.writerows([row["file"], row["language"], row["text"]] for row in rows.values())
    return path


def likeness(rows: Rows, heard: Rows, official: Rows) -> dict[str, float]:
    """How close the English transcripts are to the official code's."""
    files = [file for file, row in rows.items() if row["language"] == "en"]
    ours, theirs = ([texts[file]["text"].strip() for file in files] for texts in (heard, official))
    same = sum(a == b for a, b in zip(ours, theirs, strict=True))
    our_words, their_words = ([" ".join(score.units(text, "en")) for text in texts] for texts in (ours, theirs))
    changed = jiwer.wer(their_words, our_words)
    return {"same_text_percent": round(100 * same / len(files), 1), "changed_words_percent": round(100 * changed, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--harken", default="build/bin/harken")
    parser.add_argument("--every", type=int, default=1, help="take every Nth clip")
    parser.add_argument("--detect", action="store_true", help="do not give the language")
    parser.add_argument("--official", type=Path, help="the official code's transcripts, to compare with")
    parser.add_argument("--limits", type=float, nargs=2, metavar=("ENGLISH", "OTHER"), help="in percent")
    parser.add_argument("--least-same", type=float, help="percent of English clips that must match --official")
    parser.add_argument("--save", type=Path, help="keep the transcripts in this file")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    args, options = parser.parse_args(words[:split]), words[split + 1 :]

    rows = dict(list(score.read(args.manifest).items())[:: args.every])
    heard = transcribe(args.harken, options, args.manifest.parent, rows, args.detect)
    with tempfile.TemporaryDirectory() as scratch:
        manifest = write(Path(scratch, "manifest.tsv"), rows)
        report = score.score(manifest, write(args.save or Path(scratch, "heard.tsv"), heard))
        if args.official:
            report |= {f"official_{group}": rates for group, rates in score.score(manifest, args.official).items()}
            report["likeness"] = likeness(rows, heard, score.read(args.official))
    print(json.dumps(report))

    for group, limit in zip(("en", "other"), args.limits or (), strict=False):
        if report[group]["percent"] > limit:
            sys.exit(f"{group}: {report[group]['percent']}% is over the limit of {limit}%")
    if args.least_same and report["likeness"]["same_text_percent"] < args.least_same:
        sys.exit(f"fewer than {args.least_same}% of the English clips have the official text")


if __name__ == "__main__":
    main()
