"""FFmpeg, pysubs2, webvtt-py and Python's csv read back what the program writes."""

import csv
import io
import json
import os
import struct
import subprocess
from pathlib import Path

import pysubs2
import pytest
import webvtt

# Pieces that the clips use, and markup of as many bytes, which a copy of the model writes instead.
MARKUP = {
    "Please": '=1+"a"',
    "▁morning": "▁<i>--></",
    "▁father": "▁{\\an8}",
    "▁river": "▁&amp;",
    "▁water": "▁a\n\nb\t",
    "▁kitchen": "▁<b>\\N</",
    "▁children": "▁<font a>",
}
CLIPS = ["en-90s", "en-short", "en-pauses", "zh-long", "mixed", "ko"]

Cues = list[tuple[int, int, str]]


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    weights = Path(os.environ["HARKEN_TEST_SMALL_SENSEVOICE"]).read_bytes()
    for piece, markup in MARKUP.items():
        size = len(piece.encode())
        old, new = (struct.pack("<Q", size) + text.encode()[:size] for text in (piece, markup))
        assert old in weights and len(old) == len(new)
        weights = weights.replace(old, new, 1)
    path = tmp_path_factory.mktemp("model") / "markup.gguf"
    path.write_bytes(weights)
    return path


@pytest.fixture(scope="module", params=CLIPS)
def written(request: pytest.FixtureRequest, harken: Path, data: Path, model: Path) -> dict[str, str]:
    clip = data / f"toy/clips/{request.param}.flac"
    command: list[str | Path] = [harken, "-q", "-m", model, "--vad", "none", clip, "--format"]
    return {name: subprocess.check_output([*command, name], encoding="utf-8") for name in ("json", "srt", "vtt", "tsv")}


def visible(text: str) -> str:
    return text.translate(str.maketrans("｛｝", "{}", "\u2060"))


def by_pysubs2(text: str, name: str) -> Cues:
    return [(cue.start, cue.end, visible(cue.plaintext)) for cue in pysubs2.SSAFile.from_string(text, name)]


def by_webvtt(text: str) -> Cues:
    def milliseconds(stamp: webvtt.models.Timestamp) -> int:
        return int(1000 * stamp.in_seconds() + stamp.milliseconds)

    cues = webvtt.from_string(text).captions
    return [(milliseconds(cue.start_time), milliseconds(cue.end_time), visible(cue.text)) for cue in cues]


def by_ffmpeg(text: str, name: str) -> Cues:
    """Its `text` encoder writes what a viewer would see, with all markup gone."""
    command = ["ffmpeg", "-v", "warning", "-f", name, "-i", "-", "-c:s", "text", "-f", "srt", "-"]
    result = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True)
    assert result.stderr == ""
    cues = []
    for block in result.stdout.strip().split("\n\n"):
        _, times, *lines = block.splitlines()
        start, end, _ = by_pysubs2(f"1\n{times}\nx\n", "srt")[0]
        cues.append((start, end, visible("\n".join(lines))))
    return cues


def test_subtitles_hold_the_whole_text_in_order(written: dict[str, str]) -> None:
    cues = by_pysubs2(written["srt"], "srt")
    assert "".join("".join(text for _, _, text in cues).split()) == "".join(json.loads(written["json"])["text"].split())
    times = [time for start, end, _ in cues for time in (start, end)]
    assert times and times == sorted(times)


def test_every_parser_reads_the_same_cues(written: dict[str, str]) -> None:
    cues = by_pysubs2(written["srt"], "srt")
    assert by_ffmpeg(written["srt"], "srt") == cues
    assert by_webvtt(written["vtt"]) == cues
    assert by_ffmpeg(written["vtt"], "webvtt") == cues


def test_the_table_has_a_row_for_each_segment(written: dict[str, str]) -> None:
    rows = csv.DictReader(io.StringIO(written["tsv"]), delimiter="\t")
    for row, segment in zip(rows, json.loads(written["json"])["segments"], strict=True):
        assert [int(row[edge]) for edge in ("start", "end")] == [
            round(1000 * segment[edge]) for edge in ("start", "end")
        ]
        assert row["text"] == ("'" if segment["text"].startswith("=") else "") + segment["text"]
