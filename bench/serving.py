"""What the server's benchmarks share: a server of their own on loopback, and a lean client."""

import http.client
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from measuring import Command

HOST = "127.0.0.1"
LIVE_RATE = 24000
BOUNDARY = "b7f0c1e94d2a4c38"


@dataclass
class Server:
    pid: int
    port: int

    def resident_mb(self, at_peak: bool = False) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:" if at_peak else "VmRSS:")[1].split()[0]) * 1024 / 1e6

    def metric(self, name: str) -> float:
        connection = http.client.HTTPConnection(HOST, self.port)
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
        return next((float(line.split()[-1]) for line in lines if line.startswith(f"harken_{name} ")), 0)


@contextmanager
def serving(command: Command) -> Iterator[Server]:
    """`command` is a `harken serve` without a port."""
    with subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            line = process.stdout.readline()
            if not line:
                sys.exit("the server did not start")
            yield Server(process.pid, int(line.rsplit(":", 1)[1]))
        finally:
            process.terminate()


def pcm(recording: Path) -> bytes:
    """As a Realtime session takes it."""
    command: Command = ["ffmpeg", "-v", "error", "-i", recording, "-ac", "1", "-ar", str(LIVE_RATE), "-f", "s16le", "-"]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def upload(audio: bytes, **fields: str) -> bytes:
    """A whole request, so that sending it costs the client one system call."""
    part = f"--{BOUNDARY}\r\nContent-Disposition: form-data; name="
    opening = "".join(f'{part}"{name}"\r\n\r\n{value}\r\n' for name, value in fields.items())
    opening += f'{part}"file"; filename="clip.wav"\r\n\r\n'
    body = opening.encode() + audio + f"\r\n--{BOUNDARY}--\r\n".encode()
    head = (
        f"POST /v1/audio/transcriptions HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(body)}\r\n"
        f"Content-Type: multipart/form-data; boundary={BOUNDARY}\r\n\r\n"
    )
    return head.encode() + body


class Client:
    """One connection, kept alive."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection(HOST, port, timeout=3600)
        self.connection.connect()
        self.reader = self.connection.sock.makefile("rb")

    def ask(self, request: bytes) -> tuple[int, str]:
        """The status, and the text if there is one. http.client's parser would take a tenth of a millisecond."""
        self.connection.send(request)
        status = int(self.reader.readline().split()[1])
        headers = dict(line.split(b": ", 1) for line in iter(self.reader.readline, b"\r\n"))
        body = self.reader.read(int(headers[b"Content-Length"]))
        return status, json.loads(body).get("text", "") if b"json" in headers[b"Content-Type"] else body.decode()

    def close(self) -> None:
        self.reader.close()
        self.connection.close()
