"""Two servers behind deploy/nginx.conf, as it is but for its ports."""

import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from servers import FORM_TYPE, SHORT, TRANSCRIPTIONS, Session, ask, clip, eventually, form, pcm, transcripts

SITE = Path(__file__).parents[2] / "deploy/nginx.conf"


@pytest.fixture
def cluster(start, tmp_path):
    servers = [start(), start()]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    site = SITE.read_text()
    for usual, ours in {8001: servers[0].port, 8002: servers[1].port, 8000: port}.items():
        assert f"127.0.0.1:{usual}" in site
        site = site.replace(f"127.0.0.1:{usual}", f"127.0.0.1:{ours}")
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = "daemon off; master_process off; pid nginx.pid; events {}"
    (tmp_path / "nginx.conf").write_text(f"{main} http {{ access_log off; {folders} {site} }}")
    with subprocess.Popen(["/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"]) as nginx:
        eventually((tmp_path / "nginx.pid").exists)
        yield port, servers
        nginx.terminate()


def test_no_request_fails_while_one_server_stops(cluster):
    port, (leaving, staying) = cluster
    body, enough = form(file=clip("en-short").read_bytes()), threading.Event()

    def keep_asking():
        answers = set()
        while not enough.is_set():
            status, _, answer = ask(port, "POST", TRANSCRIPTIONS, body, FORM_TYPE)
            answers.add((status, str(answer)))
        return answers

    def served(server):
        return server.metric("transcription_seconds_count")

    with ThreadPoolExecutor(6) as threads:
        clients = [threads.submit(keep_asking) for _ in range(6)]
        try:
            eventually(lambda: min(served(leaving), served(staying)) >= 20)
            leaving.process.terminate()
            assert leaving.process.wait(60) == 0
            before = served(staying)
            eventually(lambda: served(staying) >= before + 40)
        finally:
            enough.set()
    assert set().union(*(client.result() for client in clients)) == {(200, str({"text": SHORT}))}

    for _ in range(2):  # whichever server's turn it is
        with Session(port, origin=f"http://127.0.0.1:{port}") as session:
            session.append(pcm(clip("en-short")))
            assert transcripts(session.commit()) == [SHORT]
