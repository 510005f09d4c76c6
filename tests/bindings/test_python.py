"""The Python package, called in this process."""

import ctypes
import gc
import io
import json
import logging
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from header import assert_agrees_with_header
from processes import PAUSES, SHORT, run


@pytest.fixture(scope="module")
def model(harken, inputs):
    with harken.Model(inputs / "model.gguf", device="cpu") as loaded:
        yield loaded


@pytest.fixture(scope="module")
def samples(inputs):
    return np.fromfile(inputs / "short.f32", np.float32)


def test_the_structs_and_functions_are_those_of_the_header(harken, tmp_path):
    def kind(of):
        if of is None:
            return "void"
        code = getattr(of, "_type_", None)
        is_number = isinstance(code, str) and code not in "zPO"
        return f"{'pointer' if not is_number else 'float' if code in 'fd' else 'int'}{ctypes.sizeof(of)}"

    lines = [f"{name} {' '.join(map(kind, types))}" for name, types in harken._native.FUNCTIONS.items()]
    for name, struct in vars(harken._native).items():
        if hasattr(struct, "_fields_"):
            lines.append(f"{name} size {ctypes.sizeof(struct)}")
            lines += [f"{name} {field} {getattr(struct, field).offset} {kind(of)}" for field, of in struct._fields_]
    assert_agrees_with_header(lines, tmp_path)


def test_a_transcript_unpacks_and_says_what_ran(model, inputs):
    segments, info = model.transcribe(inputs / "en-pauses.flac")
    assert [segment.text for segment in segments] == PAUSES
    assert (info.text, info.language, info.model) == (" ".join(PAUSES), "en", str(inputs / "model.gguf"))
    assert info.device.startswith("CPU (") and info.duration > segments[-1].end > segments[-1].start > 8
    assert model.device == (info.device, None, None, "the CPU was asked for", False)
    assert "".join(word.word for word in segments[1].words).strip() == PAUSES[1]
    assert all(0 < word.probability <= 1 and word.start < word.end for word in segments[1].words)


@pytest.mark.parametrize("kind", ["txt", "json", "srt", "vtt", "tsv"])
def test_each_format_is_the_commands(harken, model, inputs, kind):
    program, clip = Path(harken.__file__).parent / "native/harken", inputs / "en-pauses.flac"
    printed = run(program, "-m", inputs / "model.gguf", "--backend", "cpu", "--format", kind, clip).stdout
    assert model.transcribe(clip).format(kind) == printed


def test_a_transcript_outlives_its_model_and_can_be_pickled(harken, inputs):
    with harken.Model(inputs / "model.gguf") as model:
        transcript = model.transcribe(inputs / "en-short.flac")
    assert "Please open the\nkitchen window." in transcript.format("srt", line_length=20)
    assert transcript == pickle.loads(pickle.dumps(transcript))
    with pytest.raises(ValueError, match="closed"):
        model.transcribe(inputs / "en-short.flac")


class OnlyRead(io.BufferedIOBase):
    def __init__(self, data):
        self.file = io.BytesIO(data)

    def read(self, size):
        return self.file.read(min(size, 1000))


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, io.BytesIO, OnlyRead])
@pytest.mark.parametrize("name", ["en-pauses.flac", "index-last.m4a"])
def test_bytes_and_file_objects(model, inputs, wrap, name):
    assert model.transcribe(wrap((inputs / name).read_bytes())).text == " ".join(PAUSES)


ARRAYS = {
    "float32": lambda x: x,
    "float64": lambda x: x.astype(np.float64),
    "int16": lambda x: (x * 32767).astype(np.int16),
    "big-endian int32": lambda x: (x.astype(np.float64) * (2**31 - 1)).astype(">i4"),
    "strided": lambda x: np.repeat(x, 2)[::2],
    "read-only": lambda x: np.frombuffer(x.tobytes(), np.float32),
    "channels last": lambda x: np.stack([x, x], 1),
    "channels first": lambda x: np.stack([x, x]),
    "one row": lambda x: x[None],
}


@pytest.mark.parametrize("form", ARRAYS)
def test_arrays(harken, model, samples, form):
    array = ARRAYS[form](samples)
    before = array.copy()
    assert model.transcribe(array).text == SHORT
    np.testing.assert_allclose(harken.decode_audio(array), samples, atol=1e-4)
    np.testing.assert_array_equal(array, before)


def test_the_options_of_an_input(harken, model, inputs):
    stereo = np.fromfile(inputs / "stereo-48k.f32", np.float32).reshape(-1, 2)
    assert model.transcribe(harken.Audio(stereo, sample_rate=48000)).text == SHORT
    sides = model.transcribe(harken.Audio(inputs / "sides.wav", split_channels=True))
    assert [(segment.channel, segment.text) for segment in sides.segments] == [(2, SHORT)]
    assert model.transcribe(np.zeros(0, np.float32)).text == ""
    with pytest.raises(harken.HarkenError, match="track"):
        model.transcribe(harken.Audio(inputs / "sides.wav", track=2))


def test_the_options_of_a_request(model, inputs):
    assert model.transcribe(inputs / "en-short.flac", itn=False, language="en").text == SHORT.lower().rstrip(".")
    assert "天氣" in model.transcribe(inputs / "zh-short.flac", script="traditional").text
    for hotwords in ("knight,other", ["other", "knight"]):
        assert "knight" in model.transcribe(inputs / "homophone-night.flac", hotwords=hotwords).text


def test_bad_input_raises_its_own_exception(harken, model, inputs, samples):
    clip = inputs / "en-short.flac"
    for kind, words, action in [
        (harken.FileError, "missing.wav", lambda: model.transcribe(inputs / "missing.wav")),
        (harken.BadAudioError, "not-audio.wav", lambda: model.transcribe(inputs / "not-audio.wav")),
        (harken.BadAudioError, "empty", lambda: model.transcribe(b"")),
        (harken.UnsupportedError, "translate", lambda: model.transcribe(clip, task="translate")),
        (harken.UnsupportedError, "prompt", lambda: model.transcribe(clip, initial_prompt="Hello")),
        (harken.UnsupportedError, "beam", lambda: model.transcribe(clip, beam_size=5)),
        (harken.InvalidArgumentError, "'cuda'", lambda: harken.Model(device="gpu")),
        (harken.InvalidArgumentError, "docx", lambda: model.transcribe(clip).format("docx")),
        (harken.BadModelError, "not-audio.wav", lambda: harken.Model(inputs / "not-audio.wav")),
        (harken.NetworkError, "HF_HUB_OFFLINE", lambda: harken.Model("whisper-medium")),
        (harken.DeviceError, "GPU", lambda: harken.Model(inputs / "model.gguf", device="cuda", device_index=99)),
        (ValueError, "null", lambda: model.transcribe(f"{clip}\0.txt")),
        (ValueError, "shape", lambda: model.transcribe(samples[None, None])),
        (TypeError, "int64", lambda: model.transcribe(np.arange(100))),
        (TypeError, "list", lambda: model.transcribe([clip])),
        (TypeError, "single", lambda: model.transcribe_batch(str(clip))),
        (TypeError, "binary mode", lambda: model.transcribe(io.StringIO("text"))),
        (TypeError, "langauge", lambda: model.transcribe(clip, langauge="en")),
    ]:
        with pytest.raises(kind, match=words):
            action()


def test_an_exception_in_a_callback_stops_the_call_and_is_raised(model, inputs):
    def fail(_):
        raise ZeroDivisionError

    class Broken:
        read = staticmethod(fail)

    for arguments in ({"progress": fail}, {"on_segment": fail}, {"audio": Broken()}):
        with pytest.raises(ZeroDivisionError):
            model.transcribe(**{"audio": inputs / "long.wav"} | arguments)
    assert model.transcribe(inputs / "en-short.flac").text == SHORT


def test_a_batch_keeps_its_order_and_each_error(harken, model, inputs, samples):
    infinite = np.full(16000, np.inf, np.float32)
    audios = [inputs / "missing.wav", samples, infinite, inputs / "en-pauses.flac", inputs / "not-audio.wav"]
    missing, short, failed, pauses, words = model.transcribe_batch(audios, return_exceptions=True)
    assert (short.text, pauses.text) == (SHORT, " ".join(PAUSES))
    assert (type(missing), type(words)) == (harken.FileError, harken.BadAudioError)
    assert isinstance(failed, harken.NonFiniteError)
    with pytest.raises(harken.NonFiniteError):
        model.transcribe_batch(audios[1:4])
    with pytest.raises(harken.UnsupportedError):
        model.transcribe_batch(audios, return_exceptions=True, language="xx")
    assert model.transcribe_batch([]) == []


def test_a_large_batch_keeps_few_files_open(model, inputs):
    counts = []
    clips = (inputs / "en-short.flac" for _ in range(600))
    results = model.transcribe_batch(clips, progress=lambda _: counts.append(len(os.listdir("/proc/self/fd"))))
    assert [result.text for result in results] == [SHORT] * 600
    assert max(counts) < 400


def test_segments_are_yielded_before_the_end_and_closing_stops_the_work(harken, model, inputs):
    assert [segment.text for segment in model.stream(inputs / "en-pauses.flac")] == PAUSES
    reports, threads = [], threading.active_count()
    segments = model.stream(inputs / "long.wav", progress=reports.append)
    assert next(segments).text == PAUSES[0]
    segments.close()
    assert threading.active_count() == threads
    assert reports[-1].activity == "transcribing" and reports[-1].done < reports[-1].total / 2
    with pytest.raises(harken.FileError):
        next(model.stream(inputs / "missing.wav"))


def test_cancelling_and_closing_in_the_middle(harken, inputs):
    model, cancel = harken.Model(inputs / "model.gguf"), threading.Event()
    with pytest.raises(harken.CancelledError):
        model.transcribe(inputs / "long.wav", cancel=cancel, on_segment=lambda _: cancel.set())
    started = threading.Barrier(4)

    def work():
        first = [None]
        model.transcribe(inputs / "long.wav", on_segment=lambda _: first and (first.pop(), started.wait(60)))

    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(work) for _ in range(3)]
        started.wait(60)
        model.close()
    assert [type(call.exception()) for call in calls] == [harken.CancelledError] * 3


def test_python_runs_while_the_library_does(harken, model, tmp_path, inputs):
    """The library blocks on a pipe, in no callback, until this thread writes to it."""
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(model.transcribe, pipe)
        with pipe.open("wb", buffering=0) as writer:
            for byte in (inputs / "en-short.flac").read_bytes():
                writer.write(bytes([byte]))
        assert call.result().text == SHORT


def finals(events):
    return [event.segment.text for event in events if event.kind == "final"]


@pytest.mark.parametrize("form", [lambda x: x, lambda x: (x * 32767).astype("<i2").tobytes()], ids=["floats", "pcm"])
def test_live_chunks(model, inputs, form):
    sound = np.fromfile(inputs / "pauses.f32", np.float32)
    events = list(model.transcribe_live(map(form, np.array_split(sound, 100))))
    assert finals(events) == PAUSES
    assert "".join(event.added_text for event in events) == " ".join(PAUSES)
    assert [event.kind for event in events if event.utterance == 0][0] == "started"


def test_live_bytes_may_be_cut_anywhere_as_a_socket_cuts_them(model, inputs):
    stereo = np.repeat((np.fromfile(inputs / "pauses.f32", np.float32) * 32767).astype("<i2"), 2).tobytes()
    chunks = (stereo[first : first + 4001] for first in range(0, len(stereo), 4001))
    assert finals(list(model.transcribe_live(chunks, channels=2))) == PAUSES


def test_live_text_comes_before_the_sound_ends(harken, inputs):
    sound = np.fromfile(inputs / "pauses.f32", np.float32)
    with harken.Model(inputs / "model.gguf") as model:
        live = model.live()
        threading.Thread(target=live.push, args=[sound[: 16000 * 7 // 2]]).start()
        assert next(event for event in live if event.kind == "final").segment.text == PAUSES[0]
        assert live.poll(0.01) == []
        with pytest.raises(ValueError, match="shape"):
            live.push(np.zeros((2, 100), np.float32))
    with pytest.raises(ValueError, match="model is closed"):
        live.poll()
    live.cycle = live  # so that the collector frees the stream and the model together
    del live, model
    gc.collect()


def test_a_model_by_name_downloads_into_a_folder_with_progress(harken, hub, inputs, tmp_path, caplog):
    store, reports, cancel = tmp_path / "store", [], threading.Event()
    hub.stalls = True
    with pytest.raises(harken.CancelledError):
        harken.Model("sensevoice", download_root=store, cancel=cancel, progress=lambda now: now.done and cancel.set())
    hub.stalls = False
    with caplog.at_level(logging.INFO, "harken"):
        model = harken.Model("sensevoice", download_root=store, progress=reports.append)
    assert reports[-1][:2] == ("downloading", "fsmn-vad") and reports[-1].total == len(hub.body)
    assert any(request.startswith("GET bytes=") for request in hub.requests)
    assert f"sensevoice on {model.device.name}" in caplog.text
    assert model.transcribe(inputs / "en-short.flac").info.model == "sensevoice"

    def installed():
        return {entry.name for entry in harken.list_models(store) if entry.path}

    assert installed() == {"sensevoice", "fsmn-vad"}
    harken.remove_model("fsmn-vad", store)
    assert installed() == {"sensevoice"}
    harken.download_model("fsmn-vad", store)
    assert installed() == {"sensevoice", "fsmn-vad"}


def test_a_download_within_a_live_stream_can_be_interrupted(harken, hub, samples, tmp_path):
    def interrupt(now):
        assert now[:2] == ("downloading", "sensevoice")
        raise KeyboardInterrupt

    model = harken.Model("auto", download_root=tmp_path / "empty", vad=False)
    with pytest.raises(KeyboardInterrupt):
        list(model.transcribe_live([samples], language="en", progress=interrupt))


def test_a_damaged_file_is_a_warning_in_the_log(model, inputs, caplog):
    data = (inputs / "en-pauses.flac").read_bytes()
    assert model.transcribe(data[: len(data) // 3]).text.startswith(PAUSES[0])
    assert any(record.levelno == logging.WARNING and "cut off" in record.message for record in caplog.records)


def test_the_diagnosis_tells_of_a_failure(harken):
    report = json.loads(harken.diagnose("json", device="cuda", device_index=99))
    assert report["version"] == harken.version() and "cannot use the GPU" in report["problem"]


def test_ten_thousand_calls_leave_memory_flat(harken, inputs, samples):
    model = harken.Model(inputs / "model.gguf", device="cpu", cpu_threads=1)

    def megabytes_after(calls):
        for _ in range(calls):
            list(model.transcribe(samples[:4000]).segments)
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6

    warm = megabytes_after(1000)
    assert megabytes_after(10_000) - warm < 1
