"""The real whisper-tiny, on the inputs that often break Whisper's runners."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ASK = "what your country can do for you"


@pytest.fixture(scope="module")
def tiny():
    return Path(os.environ["HARKEN_TEST_WHISPER_TINY"])


@pytest.fixture(scope="module")
def hear(harken, data, tiny):
    """Gives each input's transcript, whose words it has checked."""

    def run(*arguments, model=tiny, vad=data / "fsmn-vad/fsmn-vad.gguf", **how):
        command = [harken, "-q", "-m", model, "--vad", vad, "--format", "json", *arguments]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **how)
        assert (result.returncode, result.stderr) == (0, "")
        transcripts = [json.loads(line) for line in result.stdout.splitlines()]
        for transcript in transcripts:
            times = [word[edge] for word in words_of(transcript) for edge in ("start", "end")]
            assert [0, *times, transcript["duration"]] == sorted([0, *times, transcript["duration"]])
            assert "".join(word["word"] for word in words_of(transcript)) == transcript["text"].replace(" ", "")
        return transcripts

    return run


def words_of(transcript):
    return [word for segment in transcript["segments"] for word in segment["words"]]


def sox(*arguments):
    subprocess.run(["sox", "-V1", *map(str, arguments)], check=True)


@pytest.mark.parametrize("with_vad", [True, False])
def test_a_file_that_opens_with_music_or_silence(hear, data, tmp_path, with_vad):
    music, after_music, after_silence = (tmp_path / f"{name}.wav" for name in ("music", "after_music", "after_silence"))
    sox(data / "accuracy/nonspeech/jazz.ogg", "-r", 16000, "-c", 1, music, "repeat", 5, "trim", 0, 35)
    sox(music, data / "speech/jfk.wav", after_music)
    sox(data / "speech/jfk.wav", after_silence, "pad", 35)
    for transcript in hear(after_music, after_silence, **({} if with_vad else {"vad": "none"})):
        assert transcript["language"] == "en"
        assert transcript["text"].startswith("And so") and ASK in transcript["text"]
        assert words_of(transcript)[3]["start"] == pytest.approx(35 + 1.34, abs=0.3)


def test_the_shortest_clips_and_one_just_past_a_window(hear, data, tmp_path):
    lengths = [0.01, 0.025, 0.05, 0.1, 0.2, 30.1]
    clips = [tmp_path / f"{seconds}.wav" for seconds in lengths]
    for seconds, clip in zip(lengths, clips, strict=True):
        sox(data / "speech/jfk.wav", clip, "repeat", 3, "trim", 2.5 if seconds > 1 else 1.7, seconds)
    *short, long = hear(*clips, vad="none")
    assert [transcript["duration"] for transcript in [*short, long]] == lengths
    assert all(len(words_of(transcript)) <= 1 for transcript in short)
    assert long["text"].lower().count(ASK) == 3 and words_of(long)[-1]["end"] > 29


def test_characters_that_take_several_tokens_stay_whole(hear, data):
    korean, chinese = hear(data / "speech/sensevoice-ko.wav", data / "speech/paraformer-1.wav")
    assert "\ufffd" not in korean["text"] + chinese["text"]
    # No one token holds 금 or 认.
    assert words_of(korean)[0]["word"] == "조금만"
    assert "认" in [word["word"] for word in words_of(chinese)]


def test_only_the_end_of_a_long_prompt_counts(hear, data):
    ending = "The speech was given in Washington, on a cold day in January. " * 40
    prompts = [ending, "語" * 20000 + ending]
    usual, overlong = (hear("--prompt", prompt, data / "speech/jfk.wav")[0] for prompt in prompts)
    assert ASK in overlong["text"] and overlong == usual


def test_a_fine_tune_with_no_generation_config(hear, data, tiny, tmp_path):
    (tmp_path / "tuned").mkdir()
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / "tuned" / name).symlink_to(tiny / name)
    store = os.environ | {"HARKEN_HOME": str(tmp_path / "store")}
    (transcript,) = hear(data / "speech/jfk.wav", model=tmp_path / "tuned", env=store)
    assert transcript["language"] == "en" and ASK in transcript["text"]
    assert words_of(transcript)[3]["start"] == pytest.approx(1.34, abs=0.3)
