"""The Realtime protocol beyond what the official client's tests cover."""

import pytest
from servers import SENTENCES, SHORT, Session, clip, eventually, pcm, transcripts

PAUSE = bytes(2 * 24000 * 2)


def is_completed(event):
    return event["type"].endswith("transcription.completed")


def test_partials_come_during_speech_and_the_final_at_the_pause(sensevoice):
    sound, events = pcm(clip("en-telephone")), []
    with Session(sensevoice.port) as session:
        for first in range(0, 3 * 48000, 48000):
            session.append(sound[first : first + 48000], 48000)
            events += session.until(lambda event: "partial" in event)
        assert events[0]["type"] == "input_audio_buffer.speech_started"
        assert any(event.get("delta") for event in events)
        session.append(sound[3 * 48000 :] + PAUSE)
        events += session.until(is_completed)
    final = events[-1]
    assert final["transcript"] == "Please leave a message, and we will call you back tomorrow morning."
    assert "".join(event.get("delta", "") for event in events).split()[:3] == final["transcript"].split()[:3]
    assert [word["word"] for word in final["words"]] == final["transcript"].split()
    assert (final["language"], final["emotion"], final["by_commit"]) == ("en", "neutral", False)
    assert len({event["event_id"] for event in events}) == len(events)


def test_finals_are_the_files_even_when_sent_far_faster_than_speech(start):
    server = start("--max-upload-mb", "2")  # which holds 33 s, so the client has to be held back
    file = server.post(file=clip("en-90s").read_bytes(), response_format="verbose_json")[2]
    with Session(server.port) as session:
        session.configure(format={"type": "audio/pcm", "rate": 16000})
        session.append(pcm(clip("en-90s"), 16000))
        finals = [event for event in session.commit() if event.get("transcript")]
    assert [(f["start"], f["end"], f["transcript"]) for f in finals] == [
        (s["start"], s["end"], s["text"]) for s in file["segments"]
    ]
    eventually(lambda: server.metric("live_backlog_bytes") == 0)


@pytest.mark.parametrize(("name", "encoding"), [("audio/pcmu", "mulaw"), ("audio/pcma", "alaw")])
def test_telephone_formats(sensevoice, name, encoding):
    with Session(sensevoice.port) as session:
        session.configure(format={"type": name})
        session.append(pcm(clip("en-short"), 8000, encoding))
        assert transcripts(session.commit()) == [SHORT]


@pytest.mark.parametrize("turns", [{"type": "server_vad"}, None])
def test_cleared_audio_gives_no_item_and_the_clock_goes_on(sensevoice, turns):
    cleared = pcm(clip("en-telephone"))[:96000]
    with Session(sensevoice.port) as session:
        session.configure(turn_detection=turns)
        session.append(cleared)
        session.send("input_audio_buffer.clear")
        session.append(pcm(clip("en-short")))
        events = session.commit()
    assert [event["transcript"] for event in events if is_completed(event)] == [SHORT]
    assert 2 <= events[-1]["words"][0]["start"] < 2.6


def test_an_item_outlasts_a_change_of_settings(sensevoice):
    with Session(sensevoice.port) as session:
        session.configure(turn_detection=None)
        session.append(pcm(clip("en-short")))
        session.send("session.update", session={"audio": {"input": {"transcription": {"keywords": ["knight"]}}}})
        session.append(pcm(clip("homophone-night")))
        assert transcripts(session.commit()) == [f"{SHORT} The knight was cold and long."]


def test_a_longer_pause_can_be_asked_for(sensevoice):
    with Session(sensevoice.port) as session:
        session.configure(turn_detection={"type": "server_vad", "silence_duration_ms": 5000})
        session.append(pcm(clip("en-pauses")))
        assert len(transcripts(session.commit())) == 1


def test_switching_to_gpt_live_transcribe_ends_turn_detection_unless_that_is_asked_for(sensevoice):
    model = {"model": "gpt-live-transcribe", "keywords": ["umbrella", "New York"]}
    with Session(sensevoice.port) as session:
        settings = session.configure(transcription=model)["session"]["audio"]["input"]
        assert (settings["turn_detection"], settings["transcription"]["keywords"]) == (None, model["keywords"])
        session.append(pcm(clip("en-pauses")))
        assert transcripts(session.commit()) == [" ".join(SENTENCES)]
        session.configure(turn_detection={"type": "server_vad"})
        assert session.configure(transcription=model)["session"]["audio"]["input"]["turn_detection"]


def test_the_beta_protocol(sensevoice):
    with Session(sensevoice.port, additional_headers={"OpenAI-Beta": "realtime=v1"}) as session:
        assert session.created["type"] == "transcription_session.created"
        session.send("transcription_session.update", session={"input_audio_format": "g711_ulaw"})
        assert session.receive()["session"]["input_audio_format"] == "g711_ulaw"
        session.append(pcm(clip("en-short"), 8000, "mulaw"))
        events = session.commit()
    assert transcripts(events) == [SHORT]
    assert "conversation.item.created" in [event["type"] for event in events]


def test_a_bad_event_gets_an_error_and_changes_nothing(sensevoice):
    with Session(sensevoice.port) as session:
        for message in ["{", "[]", b"\x00\xff", '{"type": 1}', "[" * 1_000_000, '{"type":"session.update"}']:
            session.socket.send(message)
            assert session.receive()["error"]["type"] == "invalid_request_error"
        for kind, fields in [
            ("response.create", {}),
            ("input_audio_buffer.commit", {}),
            ("input_audio_buffer.append", {"audio": "not base64!"}),
            ("session.update", {"session": {"type": "realtime"}}),
            ("session.update", {"session": {"audio": 3}}),
            ("session.update", {"session": {"audio": {"input": {"format": {"type": "audio/opus"}}}}}),
            ("session.update", {"session": {"audio": {"input": {"transcription": {"language": "xx"}}}}}),
        ]:
            session.send(kind, event_id="mine", **fields)
            assert session.receive()["error"]["event_id"] == "mine"
        session.append(pcm(clip("en-pauses")))
        assert transcripts(session.commit()) == SENTENCES


def test_a_client_that_vanishes_frees_its_session(start):
    server = start("--max-streams", "1")
    with Session(server.port) as session:
        session.append(pcm(clip("en-90s")), 1 << 20)
        session.socket.close_socket()
    eventually(lambda: server.metric("live_sessions") == 0)
    with Session(server.port) as session:
        session.append(pcm(clip("en-short")))
        assert transcripts(session.commit()) == [SHORT]
