"""Who is let in, the limits, and stopping."""

import json
import os
import socket
import subprocess

import openai
import pytest
from servers import (
    FORM_TYPE,
    HARKEN,
    PATIENCE,
    SHORT,
    TRANSCRIPTIONS,
    Session,
    ask,
    clip,
    converted,
    eventually,
    form,
    model_options,
    pcm,
    transcripts,
)
from websockets.exceptions import ConnectionClosed, InvalidStatus


def refusal(server, **options):
    with pytest.raises(InvalidStatus) as caught, Session(server.port, **options):
        pass
    return caught.value.response.status_code


def code(answer):
    return answer[0], answer[2]["error"]["code"]


def failure_to_start(*options):
    command = [HARKEN, "serve", *model_options(), *options]
    environment = os.environ | {"HARKEN_API_KEY": ""}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=PATIENCE, check=False)
    assert result.returncode != 0 and result.stdout == ""
    return result.stderr


def test_mistakes_are_found_before_it_listens(sensevoice):
    assert "HARKEN_API_KEY" in failure_to_start("--host", "0.0.0.0", "--port", "0")
    assert "another --host or --port" in failure_to_start("--port", str(sensevoice.port))
    assert "does not know the language" in failure_to_start("--port", "0", "--language", "xx")


def test_a_key_guards_all_but_the_page_and_health(start):
    server = start(environment={"HARKEN_API_KEY": "se/cret"})
    assert server.get("/")[0] == server.get("/health")[0] == 200
    assert server.get("/metrics")[0] == server.get("/v1/models")[0] == refusal(server) == 401
    for wrong in ("se/cre", "se/cretse/cret", "se/creT"):
        with pytest.raises(openai.AuthenticationError):
            server.client(wrong).audio.transcriptions.create(model="x", file=clip("en-short"))
    assert server.client("se/cret").audio.transcriptions.create(model="x", file=clip("en-short")).text == SHORT
    with Session(server.port, additional_headers={"Authorization": "Bearer se/cret"}) as session:
        assert session.created["type"] == "session.created"


def test_foreign_origins_and_hosts_are_refused(sensevoice):
    file = clip("en-short").read_bytes()
    for origin in ("http://other.example", "null", "http://127.0.0.1:1", f"{sensevoice.url}.other.example"):
        answer = sensevoice.post({"Origin": origin}, file=file)
        assert code(answer) == (403, "foreign_origin") and "Access-Control-Allow-Origin" not in answer[1]
        assert refusal(sensevoice, origin=origin) == 403
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80"):
        assert code(sensevoice.get("/", Host=host, Origin=f"http://{host}")) == (403, "foreign_host")
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    assert code(sensevoice.get("/v1/realtime", Host="other.example", **upgrade)) == (403, "foreign_host")
    for host in ("localhost:1", "[::1]:1"):
        assert sensevoice.post({"Host": host, "Origin": f"http://{host}"}, file=file)[0] == 200


def test_named_origins_and_hosts_are_let_in(start):
    server = start("--allow-origin", "https://app.example/", "--allow-host", "Speech.example")
    asked = {"Origin": "https://app.example", "Access-Control-Request-Headers": "authorization"}
    status, headers, _ = ask(server.port, "OPTIONS", TRANSCRIPTIONS, headers=asked)
    assert (status, headers["Access-Control-Allow-Headers"]) == (200, "authorization")
    status, headers, _ = server.post(asked | {"Host": "speech.example"}, file=clip("en-short").read_bytes())
    assert (status, headers["Access-Control-Allow-Origin"]) == (200, "https://app.example")


def test_large_and_long_uploads_get_413(start):
    server = start("--max-upload-mb", "2", "--max-audio-minutes", "1")
    assert code(server.post(file=bytes(20 << 20))) == (413, "upload_too_large")
    in_chunks = iter([form(file=bytes(3 << 20))])
    assert code(ask(server.port, "POST", TRANSCRIPTIONS, in_chunks, FORM_TYPE)) == (413, "upload_too_large")
    # The second is written to a pipe, so its header does not tell its length.
    for file in (clip("en-90s").read_bytes(), converted(clip("en-90s"), "-c:a", "libopus", "-f", "webm")):
        assert code(server.post(file=file)) == (413, "audio_too_long")
    with Session(server.port) as session:
        session.configure(turn_detection=None)
        session.append(bytes(62 * 48000), 48000)
        assert session.receive()["error"]["code"] == "audio_too_long"
    assert server.post(file=clip("en-short").read_bytes())[0] == 200


def unfinished_upload(server, length):
    connection = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    head = f"POST {TRANSCRIPTIONS} HTTP/1.1\r\nContent-Type: {FORM_TYPE['Content-Type']}\r\nContent-Length: {length}"
    connection.sendall(head.encode() + b"\r\n\r\n-")
    return connection


@pytest.mark.parametrize("limit", [("--max-requests", "4"), ("--max-upload-mb", "1")])
def test_a_full_server_says_429_until_there_is_room(start, limit):
    server, file = start(*limit), clip("en-short").read_bytes()
    others = [unfinished_upload(server, 1 << 20) for _ in range(4)]
    eventually(lambda: server.metric("upload_bytes") == 4 << 20)
    answer = server.post(file=file)
    assert code(answer) == (429, "server_busy") and answer[1]["Retry-After"]
    for other in others:
        other.close()
    eventually(lambda: server.post(file=file)[0] == 200)


def test_streams_and_connections_are_limited(start):
    server = start("--max-streams", "1", "--max-connections", "3")
    with Session(server.port):
        assert refusal(server) == 429
        with unfinished_upload(server, 9), unfinished_upload(server, 9):
            assert code(server.get("/health")) == (503, "too_many_connections")
    eventually(lambda: server.get("/health")[0] == 200)


def test_idle_clients_are_dropped(start):
    server = start("--idle-seconds", "1", "--live-idle-seconds", "1")
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as silent:
        with unfinished_upload(server, 9) as stalled, Session(server.port) as session:
            assert silent.recv(1) == stalled.recv(1) == b""
            with pytest.raises(ConnectionClosed, match="idle"):
                session.receive()


def test_a_long_file_lets_short_ones_pass_and_is_cancelled_when_its_client_leaves(start, long_file):
    server = start()
    connection = server.begin(file=long_file, stream="true")
    response = connection.getresponse()
    assert response.readline().startswith(b"data: ")
    assert server.post(file=clip("en-short").read_bytes())[2] == {"text": SHORT}
    with Session(server.port) as session:
        session.append(pcm(clip("en-short")))
        assert transcripts(session.commit()) == [SHORT]
    assert server.metric("requests_in_flight") == 1
    response.close()
    connection.close()
    eventually(lambda: server.metric("responses_total", status="499") == 1)
    assert server.metric("audio_seconds_total", source="file") < 3


def test_sigterm_lets_work_finish(start):
    server, body = start(), form(file=clip("en-short").read_bytes())
    with unfinished_upload(server, len(body)) as upload, Session(server.port) as session:
        session.append(pcm(clip("en-short")), 1 << 20)
        session.until(lambda event: event["type"].endswith("speech_started"))
        eventually(lambda: server.metric("requests_in_flight") == 1)
        server.process.terminate()
        assert transcripts(session.until(lambda event: "transcript" in event)) == [SHORT]
        with pytest.raises(ConnectionClosed, match="1001"):
            session.receive()
        with pytest.raises(ConnectionError):
            server.get("/health")
        upload.sendall(body[1:])
        assert json.loads(upload.makefile("rb").read().partition(b"\r\n\r\n")[2]) == {"text": SHORT}
    assert server.process.wait(PATIENCE) == 0


def test_draining_has_a_limit(start, long_file):
    server = start("--drain-seconds", "1")
    with unfinished_upload(server, 9), server.begin(file=long_file, stream="true").getresponse():
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 1
    assert "cut off" in server.log.read_text()


def test_nothing_that_was_sent_is_logged_or_stored(start):
    server, whole = start(), clip("en-short").read_bytes()
    for file in (whole, whole[: len(whole) // 2]):
        server.client().audio.transcriptions.create(model="x", file=("kitchen.flac", file), keywords=["kitchen"])
    with Session(server.port) as session:
        session.append(pcm(clip("en-short")))
        session.commit()
    server.process.terminate()
    printed = server.process.stdout.read() + server.log.read_text()
    assert "the upload" in printed and "kitchen" not in printed
    assert not any(path.is_file() for path in server.folder.rglob("*"))
