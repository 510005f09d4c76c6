"""What passes a limit is refused, and what only claims to be huge is cheap, both in little memory."""

import json
import os
import struct
import subprocess

import pytest
from limited import run

CLIP = "toy/clips/en-short.flac"
TEXT = "Please open the kitchen window."


@pytest.fixture(scope="module")
def hear(harken, data):
    model = ["-m", os.environ["HARKEN_TEST_SMALL_SENSEVOICE"], "--vad", data / "fsmn-vad/fsmn-vad.gguf"]
    command = [harken, "-q", "--backend", "cpu", "--threads", "2", *model]
    return lambda *arguments, **how: run([*command, *arguments], memory_mb=400, **how)


def wav(rate=16000, channels=1, before=b"", samples=bytes(240_000)):
    form = struct.pack("<IHHIIHH", 16, 1, channels, rate, 2 * channels * rate % 2**32, 2 * channels % 2**16, 16)
    body = b"WAVEfmt " + form + before + b"data" + struct.pack("<I", len(samples)) + samples
    return b"RIFF" + struct.pack("<I", len(body)) + body


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"rate": 1}, "its sample rate is 1 Hz"),
        ({"rate": 768_001}, "1000 to 768000 Hz"),
        ({"channels": 65}, "1 to 64"),
        ({"channels": 30_000}, "1 to 64"),
    ],
)
def test_sound_beyond_the_limits(hear, tmp_path, form, cause):
    (tmp_path / "odd.wav").write_bytes(wav(**form))
    for split in ([], ["--split-channels"]):
        result = hear(*split, tmp_path / "odd.wav")
        assert result.returncode == 1 and cause in result.stderr


@pytest.mark.parametrize("form", [{"rate": 1000}, {"rate": 767_999}, {"rate": 768_000, "channels": 64}])
def test_sound_at_the_limits(hear, tmp_path, form):
    (tmp_path / "odd.wav").write_bytes(wav(**form, samples=bytes(256_000)))
    result = hear(tmp_path / "odd.wav")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(("extension", "outcome"), [("wav", "damaged"), ("avi", 'cannot load "absent.gguf"')])
def test_tags_that_claim_a_gigabyte_take_no_memory(harken, data, tmp_path, extension, outcome):
    path = tmp_path / f"tagged.{extension}"
    subprocess.run(["ffmpeg", "-v", "error", "-i", data / CLIP, path], check=True)
    damaged = bytearray(path.read_bytes())
    at = damaged.index(b"INFO")
    struct.pack_into("<I8sI", damaged, at - 4, 2**30 + 100, b"INFOINAM", 2**30)
    path.write_bytes(damaged)
    # Under a cap the allocation would only fail, so the peak is read instead.
    with subprocess.Popen([harken, "-m", "absent.gguf", path], stderr=subprocess.PIPE, text=True) as process:
        assert outcome in process.stderr.read()
        assert os.wait4(process.pid, 0)[2].ru_maxrss < 700_000  # KB


@pytest.mark.parametrize(
    ("hotwords", "cause"),
    [
        (b"a" * 101, "more than 100 characters"),
        (b"a," * 500_000, "more than 10000 hotwords"),
        ((b"a" * 100 + b"\n") * 9000, "more than 150000 characters"),
        (b"a:10.5", "at most 10"),
        ("攻势\r\n".encode("utf-16"), "is in UTF-16"),
        ("攻势\r\n".encode("gbk"), "GBK"),
        ("Zoë\r\n".encode("cp1252"), "Windows-1252"),
    ],
    ids=range(7),
)
def test_hotword_files_that_are_refused(hear, data, tmp_path, hotwords, cause):
    (tmp_path / "names.txt").write_bytes(hotwords)
    result = hear("--hotwords-file", tmp_path / "names.txt", data / CLIP)
    assert result.returncode == 1 and "names.txt" in result.stderr and cause in result.stderr


def test_an_endless_hotword_file(hear, data):
    result = hear("--hotwords-file", "/dev/zero", data / CLIP)
    assert result.returncode == 1 and "larger than 1 MB" in result.stderr


@pytest.mark.parametrize(
    "option", ["--max-cue-seconds=61", "--max-lines=11", "--line-length=501", "--cjk-line-length=501"]
)
def test_cues_beyond_the_limits(hear, data, option):
    result = hear(option, "--format", "srt", data / CLIP)
    assert result.returncode != 0 and "Give a number from 1 to" in result.stderr


def test_a_small_file_that_lasts_a_day(hear, data, tmp_path):
    """The sentence, 25 dropouts of nearly an hour, and the sentence again."""
    late = 25 * 3500
    gaps = r"asetpts=PTS+3500*clip(floor(2*T)-5\,0\,25)/TB"
    filters = f"apad=whole_dur=30,aloop=1:480000,atrim=0:33,{gaps}"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", data / CLIP, "-af", filters, "-c:a", "flac", tmp_path / "days.mka"], check=True
    )
    result = hear("--format", "json", tmp_path / "days.mka")
    assert (result.returncode, result.stderr) == (0, "")
    first, second = json.loads(result.stdout)["segments"]
    assert first["text"] == second["text"] == TEXT
    assert second["words"][1]["start"] - first["words"][1]["start"] == pytest.approx(late + 30, abs=0.1)
