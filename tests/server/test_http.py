"""Clients other than the official one: FunASR's wrapper's, browsers', and those that send nonsense."""

import json
import random
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import FORM_TYPE, PATIENCE, SHORT, TRANSCRIPTIONS, ask, clip, converted, form


def raw(server, request):
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read()


def post(body, version="1.1", more=""):
    head = f"POST {TRANSCRIPTIONS} HTTP/{version}\r\nContent-Type: {FORM_TYPE['Content-Type']}\r\n{more}"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def test_the_wrappers_clients_get_its_answers(sensevoice):
    assert sensevoice.get("/health?x=1")[::2] == (200, {"status": "ok"})
    head, _, body = raw(sensevoice, post(form(model="x", file=clip("zh-short").read_bytes()), "1.0")).partition(
        b"\r\n\r\n"
    )
    assert b"Content-Type: application/json; charset=utf-8" in head and b"Content-Length" in head
    assert body.decode() == '{"text":"今天天气很好，我们去公园。"}'
    for (status, _, answer), expected in [
        (ask(sensevoice.port, "POST", TRANSCRIPTIONS, b"{}"), (400, "expected multipart/form-data")),
        (sensevoice.post(model="x"), (400, "missing multipart field: file")),
        (sensevoice.post(file=b""), (400, "uploaded file is empty")),
        (sensevoice.get("/v1/other"), (404, "not found")),
    ]:
        assert (status, answer["error"]["message"]) == expected


def test_an_upload_is_recognised_by_its_content(sensevoice):
    file = ("speech.mp3", converted(clip("en-short"), "-c:a", "libopus", "-f", "webm"), "audio/mpeg")
    assert sensevoice.client().audio.transcriptions.create(model="x", file=file).text == SHORT


@pytest.mark.parametrize("header", ["Expect: 100-continue", "Transfer-Encoding: chunked"])
def test_curl(sensevoice, header):
    command = ["curl", "-sv", "-H", header, "-F", f"file=@{clip('en-short')}", sensevoice.url + TRANSCRIPTIONS]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(result.stdout) == {"text": SHORT}
    assert ("100 Continue" in result.stderr) == header.startswith("Expect")


def test_pipelined_requests_are_answered_in_order(sensevoice):
    first = post(form(file=clip("en-short").read_bytes(), stream="true"))
    answers = raw(sensevoice, first + b"HEAD / HTTP/1.1\r\n\r\nGET /health HTTP/1.1\r\nConnection: close\r\n\r\n")
    assert answers.count(b"HTTP/1.1 200 OK") == 3 and b"<html" not in answers
    assert SHORT.encode() in answers and answers.endswith(b'{"status":"ok"}')


def test_a_stream_reaches_an_old_client_without_chunks(sensevoice):
    answer = raw(sensevoice, post(form(file=clip("en-short").read_bytes(), stream="true"), "1.0"))
    assert answer.partition(b"\r\n\r\n")[2].startswith(b"data: ") and answer.endswith(b"data: [DONE]\n\n")


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"\x16\x03\x01 hello\r\n\r\n", 400),
        (b"GET /health HTTP/1.1\r\nX: " + b"x" * 40000 + b"\r\n\r\n", 431),
        (b"GET /health HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", 400),
        (b"GET /v1/audio/transcriptions HTTP/1.1\r\n\r\n", 405),
        (b"GET /v1/realtime HTTP/1.1\r\n\r\n", 426),
        (post(b"--edge\r\nContent-Disposition: form-data; name=file\r\n\r\ncut off", "1.0"), 400),
    ],
    ids=["tls", "long header", "body", "method", "no upgrade", "cut form"],
)
def test_bad_requests_are_told_why(sensevoice, request_bytes, status):
    head, _, body = raw(sensevoice, request_bytes).partition(b"\r\n\r\n")
    assert int(head.split()[1]) == status
    assert json.loads(body)["error"]["message"]


def test_damaged_forms_are_never_the_servers_fault(sensevoice):
    whole, chance = form(language="en", file=clip("en-hello").read_bytes(), hotwords="a,b"), random.Random(1)
    statuses = set()
    for _ in range(200):
        body = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            body[chance.randint(-100, 220)] = chance.randrange(256)
        statuses.add(ask(sensevoice.port, "POST", TRANSCRIPTIONS, body, FORM_TYPE)[0])
    assert {200, 400} <= statuses <= {200, 400, 413}


def test_concurrent_answers_are_not_crossed(sensevoice):
    files = [clip(name).read_bytes() for name in ("en-short", "zh-short", "ko", "en-pauses", "noise")] + [b"junk"]
    alone = [sensevoice.post(file=file)[::2] for file in files]
    with ThreadPoolExecutor(24) as threads:
        assert list(threads.map(lambda file: sensevoice.post(file=file)[::2], files * 12)) == alone * 12


def test_metrics_count_what_happened(start):
    server = start()
    server.post(file=clip("en-short").read_bytes())
    server.post(file=b"junk")
    assert server.metric("audio_seconds_total", source="file") == pytest.approx(2.066)
    assert server.metric("responses_total", route=TRANSCRIPTIONS, status="400") == 1
    assert server.metric("transcription_seconds_bucket", le="+Inf") == server.metric("healthy") == 1
    assert server.metric("requests_in_flight") == server.metric("upload_bytes") == 0
