"""A running `harken serve`, and the sounds to send it."""

import base64
import http.client
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import openai
import pytest
import websockets.sync.client
from prometheus_client.parser import text_string_to_metric_families

HARKEN = Path(os.environ.get("HARKEN_TEST_PROGRAMS", Path(__file__).parents[2] / "build/bin"), "harken")
TRANSCRIPTIONS = "/v1/audio/transcriptions"
FORM_TYPE = {"Content-Type": "multipart/form-data; boundary=edge"}
SHORT = "Please open the kitchen window."
SENTENCES = ["Good morning.", "The train will leave the station soon.", "Remember your umbrella."]
PATIENCE = 60


def named(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


def clip(name):
    return named("HARKEN_TEST_DATA") / f"toy/clips/{name}.flac"


def model_options(model="HARKEN_TEST_SMALL_SENSEVOICE"):
    return ["-m", named(model), "--vad", named("HARKEN_TEST_DATA") / "fsmn-vad/fsmn-vad.gguf", "--backend", "cpu"]


def converted(path, *options):
    return subprocess.run(["ffmpeg", "-v", "error", "-i", path, *options, "-"], capture_output=True, check=True).stdout


def pcm(path, rate=24000, encoding="s16le"):
    return converted(path, "-ac", "1", "-ar", str(rate), "-f", encoding)


def form(**fields):
    parts = [
        f'--edge\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n'.encode()
        + (value if isinstance(value, bytes) else value.encode())
        + b"\r\n"
        for name, value in fields.items()
    ]
    return b"".join(parts) + b"--edge--\r\n"


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def ask(port, method, path, body=None, headers=None):
    """The status, the headers and the body, parsed if it is JSON."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    try:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        text = response.read().decode()
        is_json = text and "json" in response.headers.get("Content-Type", "")
        return response.status, response.headers, json.loads(text) if is_json else text
    finally:
        connection.close()


class Session:
    """A Realtime session over a plain WebSocket."""

    def __init__(self, port, **options):
        self.connection = websockets.sync.client.connect(f"ws://127.0.0.1:{port}/v1/realtime", proxy=None, **options)

    def __enter__(self):
        self.socket = self.connection.__enter__()
        self.created = self.receive()
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def receive(self):
        return json.loads(self.socket.recv(PATIENCE))

    def configure(self, **audio_input):
        self.send("session.update", session={"type": "transcription", "audio": {"input": audio_input}})
        return self.receive()

    def append(self, sound, block=4801):  # odd, so that samples are split between events
        for first in range(0, len(sound), block):
            self.send("input_audio_buffer.append", audio=base64.b64encode(sound[first : first + block]).decode())

    def until(self, wanted):
        events = [self.receive()]
        while not wanted(events[-1]):
            assert events[-1]["type"] != "error", events[-1]
            events.append(self.receive())
        return events

    def commit(self):
        self.send("input_audio_buffer.commit")
        return self.until(lambda event: event.get("by_commit"))


def transcripts(events):
    return [event["transcript"] for event in events if event.get("transcript")]


class Server:
    def __init__(self, folder, *options, model="HARKEN_TEST_SMALL_SENSEVOICE", port=0, environment=None):
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.log = self.folder.with_suffix(".log")
        places = {"TMPDIR": str(self.folder), "HARKEN_HOME": str(self.folder), "HARKEN_API_KEY": ""}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [HARKEN, "serve", *model_options(model), "--port", str(port), *options],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=self.folder,
                env=os.environ | places | {"HF_HUB_OFFLINE": "1"} | (environment or {}),
            )
        line = self.process.stdout.readline()
        assert line.startswith("Serving"), self.log.read_text()
        self.port = int(line.rsplit(":", 1)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        try:
            assert self.process.wait(PATIENCE) in (0, 1), self.log.read_text()
        finally:
            self.process.kill()
            self.process.stdout.close()

    def client(self, key="any"):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0)

    def get(self, path, **headers):
        return ask(self.port, "GET", path, headers=headers)

    def post(self, headers=None, **fields):
        return ask(self.port, "POST", TRANSCRIPTIONS, form(**fields), FORM_TYPE | (headers or {}))

    def begin(self, **fields):
        """Sends a request, and leaves its answer unread."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request("POST", TRANSCRIPTIONS, form(**fields), FORM_TYPE)
        return connection

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics")[2])
        samples = [sample for family in families for sample in family.samples if sample.name == f"harken_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())
