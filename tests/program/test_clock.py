"""Cues and words keep to a video's clock when its sound starts late and drops out."""

import json
import os
import subprocess

import pysubs2
import pytest

LATE, DROPOUT, DROPOUT_AT = 2, 5, 4.5  # seconds
# Each is said twice, 6 s apart, so the dropout falls in the pause.
SENTENCES = {
    "HARKEN_TEST_SMALL_SENSEVOICE": "toy/clips/en-short.flac",
    "HARKEN_TEST_WHISPER_TINY": "speech/librivox-0880.wav",
}
LIMIT_MS = 100


def times_ms(harken, data, model, media):
    """The edges of every cue, and the start of every word."""
    options = ["-m", os.environ[model], "--vad", data / "fsmn-vad/fsmn-vad.gguf", "--language", "en"]
    subprocess.run([harken, "-q", *options, "--format", "srt,json", "-o", f"{media.parent}/", media], check=True)
    cues = pysubs2.load(media.with_suffix(".srt"))
    segments = json.loads(media.with_suffix(".json").read_bytes())["segments"]
    words = [1000 * word["start"] for segment in segments for word in segment["words"]]
    return [edge for cue in cues for edge in (cue.start, cue.end)], words


@pytest.mark.parametrize("model", SENTENCES)
@pytest.mark.parametrize(("container", "codec"), [("mkv", "flac"), ("mp4", "aac"), ("ts", "ac3"), ("webm", "libopus")])
def test_times_move_with_the_sound(harken, data, tmp_path, model, container, codec):
    plain, video = tmp_path / "plain.wav", tmp_path / f"video.{container}"
    ffmpeg = ["ffmpeg", "-v", "error", "-i"]
    subprocess.run([*ffmpeg, data / SENTENCES[model], "-af", "apad=whole_dur=6,aloop=1:96000", plain], check=True)
    # With so few pictures, the encoder holds them back and the sound comes first in the file.
    pictures = ["-f", "lavfi", "-i", "testsrc=s=32x32:r=2:d=19", "-map", "1", "-map", "0"]
    delay = ["-af", rf"aresample=48000,asetpts=PTS+({LATE}+{DROPOUT}*gte(T\,{DROPOUT_AT}))/TB"]
    subprocess.run([*ffmpeg, plain, *pictures, *delay, "-c:a", codec, video], check=True)

    for before, after in zip(*(times_ms(harken, data, model, media) for media in (plain, video)), strict=True):
        assert min(before) < 1000 * DROPOUT_AT < max(before)
        moved = [time + 1000 * (LATE + DROPOUT * (time > 1000 * DROPOUT_AT)) for time in before]
        assert after == pytest.approx(moved, abs=LIMIT_MS)
