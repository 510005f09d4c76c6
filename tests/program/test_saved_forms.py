"""One recording, saved in every way that people save it, gives the same text."""

import os
import shlex
import shutil
import struct
import subprocess

import pytest

CLIP = "toy/clips/en-pauses.flac"
TEXT = "Good morning. The train will leave the station soon. Remember your umbrella."
STEREO = "-af pan=stereo|c0=c0|c1=c0"
VIDEO = "-map 1 -map 0 -shortest"

# FFmpeg's options for each file. Input 1 is pictures, and input 2 a single one.
FORMS = {
    **{f"{rate}.wav": f"-map 0 -ar {rate}" for rate in (8000, 11025, 22050, 44100, 48000, 96000, 192000)},
    **{f"{codec}.wav": f"-map 0 -c:a pcm_{codec}" for codec in ("u8", "s24le", "s32le", "f32le", "f64le")},
    **{f"{codec}.wav": f"-map 0 -ar 8000 -c:a pcm_{codec}" for codec in ("mulaw", "alaw")},
    **{f"{codec}.wav": f"-map 0 -c:a {codec}" for codec in ("adpcm_ima_wav", "adpcm_ms")},
    "stereo.wav": f"-map 0 {STEREO}",
    "left.wav": "-map 0 -af pan=stereo|c0=c0",
    "right.wav": "-map 0 -af pan=stereo|c1=c0",
    "opposite.wav": "-map 0 -af pan=stereo|c0=c0|c1=-1*c0",
    "surround.wav": "-map 0 -af pan=5.1|FL=0.5*c0|FR=0.5*c0|FC=c0|BL=0.2*c0|BR=0.2*c0",
    "centre.wav": "-map 0 -af pan=5.1|FC=c0",
    "rear.wav": "-map 0 -af pan=5.1|BR=c0",
    "clipped.wav": "-map 0 -af volume=3",
    "list.wav": "-map 0 -metadata title=Talk -write_bext 1",
    "junk.wav": "-map 0 -rf64 auto",
    "rf64.wav": "-map 0 -rf64 always",
    "cover.mp3": f"-map 0 -map 2 -c:v png -ar 44100 {STEREO}",
    "no_length.mp3": "-map 0 -q:a 5 -write_xing 0",
    "plain.mp2": "-map 0 -ar 48000",
    "adts.aac": "-map 0",
    "index_last.m4a": "-map 0",
    "plain.opus": "-map 0",
    "plain.ogg": "-map 0",
    "plain.wma": "-map 0 -ar 44100",
    "plain.eac3": "-map 0 -ar 48000 -af pan=5.1|FC=c0",
    "plain.aiff": "-map 0",
    "alac.caf": "-map 0 -c:a alac",
    "no_duration.webm": "-map 0 -c:a libopus -live 1",
    "video.mp4": f"{VIDEO} -c:v mpeg4",
    "video.mkv": f"{VIDEO} -c:v mpeg4 -c:a ac3 -ar 48000",
    "video.ts": f"{VIDEO} -r 25",
    "first_part.aac": f"-map 0 -t 3 -ar 44100 {STEREO}",
    "second_part.aac": "-map 0 -ss 3 -ar 16000",
    "first_part.mp3": "-map 0 -t 3 -metadata title=One",
    "second_part.mp3": "-map 0 -ss 3 -metadata title=Two",
    "cover_part.mp3": "-map 0 -af atrim=3 -map 2 -c:v png -vf scale=200:200,noise=alls=100",
}
BY_SOX = ["phone.amr-nb"]
BY_HAND = ["changing_rate.aac", "joined.mp3", "joined_cover.mp3", "no_length.wav", "wav_named.mp3", "mp4_named.wav"]
WHOLE = [name for name in [*FORMS, *BY_SOX, *BY_HAND] if "_part." not in name]


@pytest.fixture(scope="module")
def saved(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    pictures = "-f lavfi -i testsrc=s=32x32:r=5:d=12 -f lavfi -i testsrc=s=32x32:r=1:d=1"
    outputs = " ".join(f"{options} {name}" for name, options in FORMS.items())
    ffmpeg = ["ffmpeg", "-v", "error", "-i", data / CLIP, *shlex.split(f"{pictures} {outputs}")]
    subprocess.run(ffmpeg, cwd=folder, check=True)
    for name in BY_SOX:
        subprocess.run(["sox", "-V1", data / CLIP, "-C", "7", folder / name], check=True)

    def join(name, *parts):
        (folder / name).write_bytes(b"".join((folder / part).read_bytes() for part in parts))

    join("changing_rate.aac", "first_part.aac", "second_part.aac")
    join("joined.mp3", "first_part.mp3", "second_part.mp3")
    join("joined_cover.mp3", "first_part.mp3", "cover_part.mp3")
    (folder / "no_length.wav").write_bytes(with_length((folder / "stereo.wav").read_bytes(), 0))
    shutil.copy(folder / "stereo.wav", folder / "wav_named.mp3")
    shutil.copy(folder / "video.mp4", folder / "mp4_named.wav")
    return folder


def with_length(wav, length):
    at = wav.index(b"data") + 4
    return wav[:4] + struct.pack("<I", at + length - 4) + wav[8:at] + struct.pack("<I", length) + wav[at + 4 :]


@pytest.fixture(scope="module")
def hear(harken, data):
    """Gives the text and the warnings."""
    options = ["-q", "-m", os.environ["HARKEN_TEST_SMALL_SENSEVOICE"], "--vad", data / "fsmn-vad/fsmn-vad.gguf"]

    def run(*arguments, **how):
        result = subprocess.run([harken, "--backend", "cpu", *options, *arguments], capture_output=True, **how)
        assert result.returncode == 0, result.stderr
        return result.stdout.decode().strip(), result.stderr.decode()

    return run


@pytest.mark.parametrize("name", WHOLE)
def test_from_a_file_and_from_a_pipe(hear, saved, name):
    assert hear(saved / name) == (TEXT, "")
    assert hear("-", input=(saved / name).read_bytes()) == (TEXT, "")


@pytest.mark.parametrize("length", [1000, 0x7FFFFFFF, 0xFFFFFF00])
def test_a_piped_wav_with_a_false_length(hear, saved, length):
    assert hear("-", input=with_length((saved / "stereo.wav").read_bytes(), length)) == (TEXT, "")


@pytest.mark.parametrize("name", ["my talk.wav", "http:12:30.wav", "-talk.wav", "会议 记录.wav", "100%d.wav"])
def test_names(hear, saved, tmp_path, name):
    shutil.copy(saved / "stereo.wav", tmp_path / name)
    assert hear("--", name, cwd=tmp_path) == (TEXT, "")


@pytest.mark.parametrize("name", ["stereo.wav", "cover.mp3", "plain.aiff", "adts.aac", "plain.ogg", "video.mkv"])
def test_a_cut_off_recording_gives_the_text_up_to_the_cut(hear, saved, tmp_path, name):
    whole = (saved / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 72 // 100])
    text, warnings = hear(tmp_path / name)
    assert text.startswith("Good morning. The train") and "umbrella" not in text
    assert "is cut off at" in warnings
