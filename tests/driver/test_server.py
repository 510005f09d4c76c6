"""`harken serve` on a card that fails in the middle of its work. On Windows this is also its test of the sockets."""

import json
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

from machines import TEXT, card, machine

FAILING = machine(card(fault="launch", sound_launches=70))


@contextmanager
def serving(harken, *options):
    """Gives a function that asks for a path, and returns the status and the JSON."""
    call = harken.call(FAILING, "serve", "-m", "model.gguf", "--port", "0", *options)
    head = b'--edge\r\nContent-Disposition: form-data; name="file"\r\n\r\n'
    form = head + (harken.folder / "clip.flac").read_bytes() + b"\r\n--edge--\r\n"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(**call, stdout=subprocess.PIPE) as server:

        def ask(path):
            body = form if "audio" in path else None
            request = urllib.request.Request(url + path, body, {"Content-Type": "multipart/form-data; boundary=edge"})
            try:
                response = opener.open(request, timeout=300)
            except urllib.error.HTTPError as error:
                response = error
            return response.status, json.load(response)

        try:
            url = server.stdout.readline().split()[-1]
            yield ask
        finally:
            server.kill()


def test_a_fatal_error_fails_requests_and_health(harken):
    with serving(harken, "--backend", "cuda") as ask:
        assert ask("/health") == (200, {"status": "ok"})
        for path in ("/v1/audio/transcriptions", "/v1/audio/transcriptions", "/health"):
            status, answer = ask(path)
            assert (status, answer["error"]["code"]) == (503, "device_error")
            assert "error 719" in answer["error"]["message"]


def test_by_default_it_goes_on_with_the_cpu_and_says_so(harken):
    with serving(harken) as ask:
        assert "RTX 5060 Ti" in ask("/v1/models")[1]["data"][0]["device"]
        assert ask("/v1/audio/transcriptions") == (200, {"text": TEXT.strip()})
        assert ask("/v1/models")[1]["data"][0]["device"].startswith("CPU")
        assert ask("/health")[0] == 200
