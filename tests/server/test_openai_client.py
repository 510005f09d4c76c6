"""The official client, unmodified. It does not check what it is sent, so its own types do that here."""

import base64
import functools
import json
import re
import subprocess

import openai
import pydantic
import pytest
from openai.types import Model
from openai.types.audio import Transcription, TranscriptionStreamEvent, TranscriptionVerbose, TranslationVerbose
from openai.types.realtime import RealtimeServerEvent
from servers import HARKEN, SENTENCES, clip, model_options, named, pcm


def strictly(kind, value):
    return pydantic.TypeAdapter(kind).validate_json(value.to_json(warnings=False), strict=True)


def bare(text):
    return re.findall(r"[a-z]+", text.lower())


class Case:
    def __init__(self, server, model, file, said):
        self.client, self.model, self.file, self.said = server.client(), model, file, said

    def create(self, **options):
        return self.client.audio.transcriptions.create(model="whisper-1", file=self.file, **options)

    def program_writes(self, form):
        command = [HARKEN, "-q", *model_options(self.model), "--format", form, self.file]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


@pytest.fixture(params=["sensevoice", "whisper"])
def case(request):
    server = request.getfixturevalue(request.param)
    if request.param == "sensevoice":
        return Case(server, "HARKEN_TEST_SMALL_SENSEVOICE", clip("en-pauses"), " ".join(SENTENCES))
    said = "And so my fellow Americans ask not what your country can do for you ask what you can do for your country"
    return Case(server, "HARKEN_TEST_WHISPER_TINY", named("HARKEN_TEST_DATA") / "speech/jfk.wav", said)


def test_json(case):
    assert bare(strictly(Transcription, case.create(language="en", temperature=0)).text) == bare(case.said)


@pytest.mark.parametrize(("ours", "theirs"), [("txt", "text"), ("srt", "srt"), ("vtt", "vtt")])
def test_plain_formats_are_the_programs(case, ours, theirs):
    assert case.create(response_format=theirs) == case.program_writes(ours)


def test_verbose_json_has_the_programs_times(case):
    expected = json.loads(case.program_writes("json"))
    answer = case.create(response_format="verbose_json", timestamp_granularities=["word", "segment"])
    result = strictly(TranscriptionVerbose, answer)
    assert (result.language, result.duration, result.text) == ("english", expected["duration"], expected["text"])
    assert [(s.start, s.end, s.text, s.emotion) for s in result.segments] == [
        (s["start"], s["end"], s["text"], s["emotion"]) for s in expected["segments"]
    ]
    assert [(w.word, w.start, w.end) for w in result.words] == [
        (w["word"], w["start"], w["end"]) for s in expected["segments"] for w in s["words"]
    ]
    assert all(-1 < segment.avg_logprob <= 0 for segment in result.segments)
    assert case.create(response_format="verbose_json").words is None


def test_streaming(case):
    *deltas, done = [strictly(TranscriptionStreamEvent, event) for event in case.create(stream=True)]
    assert done.type == "transcript.text.done"
    assert "".join(event.delta for event in deltas) == done.text == case.create().text


@pytest.mark.parametrize("turns", [{"type": "server_vad"}, None])
def test_realtime(case, turns):
    sound, events = pcm(case.file), []
    with case.client.realtime.connect(extra_query={"intent": "transcription"}) as connection:
        settings = {"transcription": {"model": "gpt-live-transcribe", "languages": ["en"]}, "turn_detection": turns}
        connection.session.update(session={"type": "transcription", "audio": {"input": settings}})
        for first in range(0, len(sound), 4800):
            connection.input_audio_buffer.append(audio=base64.b64encode(sound[first : first + 4800]).decode())
        connection.input_audio_buffer.commit()
        for event in connection:
            events.append(strictly(RealtimeServerEvent, event))
            if getattr(event, "by_commit", False):
                break
    completed = [event for event in events if event.type.endswith("transcription.completed")]
    heard, said = bare(" ".join(event.transcript for event in completed)), bare(case.said)
    # Without the rest of the sentence, whisper-tiny mishears "ask not".
    assert len(heard) == len(said) and sum(a != b for a, b in zip(heard, said, strict=True)) <= 2, heard
    assert len(completed) > 1 if turns else len(completed) == 1
    assert all([language.code for language in event.languages] == ["en"] for event in completed if event.transcript)
    committed = [event for event in events if event.type == "input_audio_buffer.committed"]
    assert [event.item_id for event in committed] == [event.item_id for event in completed]
    assert [event.previous_item_id for event in committed] == [None] + [event.item_id for event in completed[:-1]]


@pytest.mark.filterwarnings("ignore:deprecated")
def test_translation(whisper, sensevoice):
    german = named("HARKEN_TEST_DATA") / "accuracy/fleurs/de-0.ogg"
    audio = whisper.client().audio
    answer = audio.translations.create(model="whisper-1", file=german, response_format="verbose_json")
    assert strictly(TranslationVerbose, answer).language == "english"
    assert "the" in bare(answer.text)
    assert audio.transcriptions.create(model="x", file=german, response_format="verbose_json").language == "german"
    with pytest.raises(openai.BadRequestError, match="cannot translate"):
        sensevoice.client().audio.translations.create(model="whisper-1", file=german)


def test_a_prompt_is_used_or_else_ignored(whisper, sensevoice):
    def heard(server, **options):
        file = named("HARKEN_TEST_DATA") / "speech/librivox-0880.wav"
        return server.client().audio.transcriptions.create(model="whisper-1", file=file, **options).text

    prompt = "and so my fellow americans we are here today we have no commas and no capitals"
    assert heard(whisper, prompt=prompt).islower() and not heard(whisper).islower()
    assert heard(sensevoice, prompt=prompt) == heard(sensevoice)


def test_hotwords_tags_and_script(sensevoice):
    def heard(name, **options):
        return sensevoice.client().audio.transcriptions.create(model="any", file=clip(name), **options)

    assert "knight" not in heard("homophone-night").text
    assert "knight" in heard("homophone-night", extra_body={"hotwords": "knight"}).text
    assert "knight" in heard("homophone-night", keywords=["Harken", "knight"]).text
    tagged = heard("zh-short", include=["tags"], extra_body={"script": "traditional"})
    assert tagged.to_dict() == {
        "text": "今天天氣很好，我們去公園。",
        "language": "zh",
        "emotion": "neutral",
        "event": "speech",
    }
    assert heard("en-hello", extra_body={"itn": False}).text == "hello"


def test_gpt_transcribe_lists_the_languages(sensevoice):
    create = functools.partial(sensevoice.client().audio.transcriptions.create, model="gpt-transcribe")
    assert strictly(Transcription, create(file=clip("en-pauses"))).to_dict()["languages"] == [{"code": "en"}]
    *_, done = create(file=clip("zh-short"), stream=True)
    assert strictly(TranscriptionStreamEvent, done).to_dict()["languages"] == [{"code": "zh"}]
    assert create(file=clip("en-short"), model="whisper-1").languages is None


def test_several_languages_are_detected_whatever_the_servers_own(start):
    create = start("--language", "en").client().audio.transcriptions.create
    assert create(model="gpt-transcribe", file=clip("zh-short"), languages=["en", "zh"]).text.startswith("今天")


def test_models(sensevoice):
    [model] = sensevoice.client().models.list().data
    assert strictly(Model, model).device.startswith("CPU")
    assert sensevoice.client().models.retrieve("whisper-1").id == "whisper-1"


@pytest.mark.parametrize(
    ("options", "param", "words"),
    [
        ({"file": ("a.wav", b"RIFF not really")}, "file", "cannot read"),
        ({"file": ("a.wav", b"RIFF not really"), "stream": True}, "file", "cannot read"),
        ({"language": "xx"}, None, "Use one of"),
        ({"response_format": "diarized_json"}, "response_format", "verbose_json"),
        ({"timestamp_granularities": ["word"]}, "timestamp_granularities", "verbose_json"),
        ({"response_format": "srt", "stream": True}, "stream", "cannot be streamed"),
    ],
)
def test_errors_have_openais_shape(sensevoice, options, param, words):
    with pytest.raises(openai.BadRequestError, match=words) as caught:
        sensevoice.client().audio.transcriptions.create(**{"model": "any", "file": clip("en-short")} | options)
    assert (caught.value.type, caught.value.param) == ("invalid_request_error", param)
