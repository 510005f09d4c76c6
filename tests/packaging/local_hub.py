"""An HTTPS server on this machine that serves one file under any name."""

import contextlib
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme


class LocalHub(ThreadingHTTPServer):
    def __init__(self, body: bytes, certificate: trustme.LeafCert) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.body = body
        self.requests: list[str] = []
        self.stalls = False  # halfway through the file, until the client goes
        self.stalled = threading.Event()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(context)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def url(self) -> str:
        return f"https://localhost:{self.server_address[1]}"

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: LocalHub

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # clients hang up on certificates that they distrust
            super().handle()

    def do_HEAD(self) -> bytes:
        wanted = self.headers.get("Range", "")
        self.server.requests.append(f"{self.command} {wanted}".strip())
        first, size = int(wanted.removeprefix("bytes=").rstrip("-") or 0), len(self.server.body)
        self.send_response(206 if wanted else 200)
        self.send_header("Content-Length", str(size - first))
        if wanted:
            self.send_header("Content-Range", f"bytes {first}-{size - 1}/{size}")
        self.end_headers()
        return self.server.body[first:]

    def do_GET(self) -> None:
        rest = self.do_HEAD()
        self.wfile.write(rest[: len(rest) // 2] if self.server.stalls else rest)
        if self.server.stalls:
            self.server.stalled.set()

    def log_message(self, format: str, *args: object) -> None:
        pass
