#!/usr/bin/env python3
"""Mixes good requests, bad files, live sessions and dropped connections against one server on the CPU.

Each answer must be the one that the same request got alone. Memory is flat if its median in the last fifth of the run
is within 5% of that in the second fifth. The exit status is 1 on a miss.
"""

import argparse
import base64
import json
import random
import socket
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from measuring import BENCH
from serving import HOST, Client, pcm, serving, upload
from websockets.sync.client import connect

CLIENTS = 12


class Mix:
    def __init__(self, port: int, clips: list[Path]) -> None:
        self.port = port
        files = [clip.read_bytes() for clip in clips]
        noise = random.Random(1).randbytes
        bad = [noise(5000), b"RIFF" + noise(100), b"<html></html>"]
        bad += [file[: len(file) // 2] for file in files] + [file[:60] + noise(9000) for file in files]
        self.good, self.bad = ([(upload(file), self.ask(upload(file))) for file in kind] for kind in (files, bad))
        self.sounds = [(sound, self.speak(sound)) for sound in map(pcm, clips) if len(sound) < 1_000_000]
        assert all(status == 200 for _, (status, _) in self.good) and all(status < 500 for _, (status, _) in self.bad)

    def ask(self, request: bytes) -> tuple[int, str]:
        with closing(Client(self.port)) as client:
            return client.ask(request)

    def speak(self, sound: bytes, vanish: bool = False) -> list[str]:
        with connect(f"ws://{HOST}:{self.port}/v1/realtime", proxy=None) as session:
            for first in range(0, len(sound), 24000):
                audio = base64.b64encode(sound[first : first + 24000]).decode()
                session.send(json.dumps({"type": "input_audio_buffer.append", "audio": audio}))
            if vanish:
                session.socket.shutdown(socket.SHUT_RDWR)
                return []
            session.send(json.dumps({"type": "input_audio_buffer.commit"}))
            events = [json.loads(session.recv(120))]
            while not events[-1].get("by_commit"):
                events.append(json.loads(session.recv(120)))
            return [event["transcript"] for event in events if event.get("transcript")]

    def one(self, chance: random.Random) -> str:
        [kind] = chance.choices(["good", "bad", "dropped", "live", "dropped live"], [10, 3, 3, 2, 1])
        request, expected = chance.choice(self.bad if kind == "bad" else self.good)
        sound, finals = chance.choice(self.sounds)
        if kind == "dropped":
            with socket.create_connection((HOST, self.port)) as connection:
                connection.sendall(request[: chance.randrange(2 * len(request))])  # half of them whole
                time.sleep(chance.uniform(0, 0.01))
        elif kind == "dropped live":
            self.speak(sound, vanish=True)
        elif self.speak(sound) != finals if kind == "live" else self.ask(request) != expected:
            return "wrong"
        return kind


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--vad", type=Path, required=True)
    parser.add_argument("--harken", type=Path, default=BENCH.parent / "build/bin/harken")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--pause", type=float, default=1, help="seconds between two bursts of requests")
    args = parser.parse_args()
    command = [args.harken, "serve", "-q", "-m", args.model, "--vad", args.vad, "--backend", "cpu"]
    with serving(command) as server, ThreadPoolExecutor(CLIENTS) as threads:
        mix, counts, memory = Mix(server.port, args.clips), Counter[str](), []
        chances = [random.Random(seed) for seed in range(CLIENTS)]
        end = time.monotonic() + 60 * args.minutes
        while time.monotonic() < end:
            counts.update(threads.map(mix.one, chances))
            time.sleep(args.pause)
            memory.append(server.resident_mb())
        left = {name: server.metric(name) for name in ("requests_in_flight", "live_sessions", "upload_bytes")}
    fifths = [statistics.median(memory[i * len(memory) // 5 : (i + 1) * len(memory) // 5]) for i in range(5)]
    print(f"{dict(counts)}; {counts['wrong']} wrong; left over: {left}")
    print("Median MB in each fifth:", ", ".join(f"{mb:.0f}" for mb in fifths))
    sys.exit(1 if counts["wrong"] or any(left.values()) or fifths[4] > 1.05 * fifths[1] else 0)


if __name__ == "__main__":
    main()
