#!/usr/bin/env python3
"""Times `harken serve` on loopback with the full-size seeded SenseVoice and the real VAD, and with seeded whisper-base.

SPEECH is a few minutes of speech as 16 kHz mono WAV. The clients run on the same machine, in several processes.
"""

import argparse
import asyncio
import base64
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import numpy as np
from measuring import BENCH, SAMPLE_RATE, Setup, wave_bytes
from serving import HOST, LIVE_RATE, Client, Server, serving, upload

PROCESSES = max(1, (os.cpu_count() or 1) * 3 // 8)
WARM_UP_SECONDS = 3
CHUNK_SECONDS = 0.1
# From the end of speech to the last sample that the VAD needs to know it: 54 frames, and 35 ms of context.
ENDPOINT_SECONDS = 0.575


def spread(seconds: list[float]) -> str:
    median, p99, worst = 1000 * np.percentile(seconds, [50, 99, 100])
    return f"median {median:.1f} ms, p99 {p99:.1f} ms, worst {worst:.0f} ms"


def overhead(setup: Setup, server: Server, speech: np.ndarray) -> str:
    clip = setup.work / "3.wav"
    clip.write_bytes(wave_bytes(speech[: 3 * SAMPLE_RATE]))
    request, client = upload(clip.read_bytes()), Client(server.port)

    def served() -> float:
        times: list[float] = []
        while sum(times) < 0.5:
            start = time.perf_counter()
            assert client.ask(request)[0] == 200
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)

    rounds = [(served(), setup.bench_file(clip)["ms"]) for _ in range(3)]
    over_http, in_library = map(min, zip(*rounds, strict=True))
    return f"{over_http:.2f} ms, {over_http - in_library:.2f} ms more than through the library"


def send_files(port: int, cases: list[tuple[bytes, str]], clients: range, start: float, end: float) -> list[float]:
    def one_client(turn: int) -> list[float]:
        client, latencies = Client(port), []
        while (sent := time.monotonic()) < end:
            request, text = cases[(turn := turn + 1) % len(cases)]
            assert client.ask(request) == (200, text), "an answer differs from the clip's own"
            if start <= (answered := time.monotonic()) < end:
                latencies.append(answered - sent)
        return latencies

    with ThreadPoolExecutor(len(clients)) as threads:
        return [latency for part in threads.map(one_client, clients) for latency in part]


def load(server: Server, speech: np.ndarray, clip_seconds: int, clients: int, seconds: float) -> list[float]:
    """The latency of each request that was answered in that time."""
    size = clip_seconds * SAMPLE_RATE
    clips = speech[: len(speech) // size * size].reshape(-1, size)[:32]
    alone = Client(server.port)
    cases = [(request, alone.ask(request)[1]) for request in map(upload, map(wave_bytes, clips))]
    processes = min(PROCESSES, clients)
    start = time.monotonic() + WARM_UP_SECONDS
    shares = [(server.port, cases, range(i, clients, processes), start, start + seconds) for i in range(processes)]
    with multiprocessing.Pool(processes) as pool:
        return [latency for part in pool.starmap(send_files, shares) for latency in part]


def files(server: Server, speech: np.ndarray, clients: int, seconds: float) -> str:
    latencies = load(server, speech, 10, clients, seconds)
    return f"{len(latencies) / seconds:.0f} requests a second; {spread(latencies)}"


def whisper_files(setup: Setup, speech: np.ndarray, clients: int, seconds: float) -> str:
    batch_rate = 1000 * clients / setup.bench_case("whisper-base", f"{clients}x30")["ms"]
    with serving(setup.harken("serve", "whisper-base", "--vad", "none")) as server:
        latencies = load(server, speech, 30, clients, seconds)
    rate = len(latencies) / seconds
    return f"{rate:.0f} requests a second, {rate / batch_rate:.0%} of the rate of one batch; {spread(latencies)}"


@dataclass
class Timings:
    gaps: list[float] = field(default_factory=list)  # within speech, from one event to the next
    finals: list[float] = field(default_factory=list)  # from the sending of the sound that ends an utterance
    lateness: list[float] = field(default_factory=list)  # of the client's own sending


def talk(speech: np.ndarray) -> list[list[str]]:
    """Utterances of 2 to 12 s, each with a pause, as the events that carry them."""
    random = np.random.default_rng(1)
    faster = np.interp(np.arange(0, len(speech) - 1, SAMPLE_RATE / LIVE_RATE), np.arange(len(speech)), speech)
    chunk = round(CHUNK_SECONDS * LIVE_RATE)
    utterances = []
    for length in random.integers(20, 121, 40) * chunk:
        first = random.integers(len(faster) - length)
        sound = np.concatenate([faster[first : first + length], random.normal(0, 20, 12 * chunk)])
        blocks = [base64.b64encode(block.tobytes()).decode() for block in sound.astype("<i2").reshape(-1, chunk)]
        utterances.append([json.dumps({"type": "input_audio_buffer.append", "audio": block}) for block in blocks])
    return utterances


async def one_stream(
    session: aiohttp.ClientSession, port: int, messages: list[str], begin: float, start: float, timings: Timings
) -> None:
    sent_at: list[float] = []

    async def speak(socket: aiohttp.ClientWebSocketResponse) -> None:
        for number, message in enumerate(messages):
            due = begin + number * CHUNK_SECONDS
            await asyncio.sleep(due - time.monotonic())
            sent_at.append(time.monotonic())
            timings.lateness.append(sent_at[-1] - due)
            await socket.send_str(message)
        await socket.send_json({"type": "input_audio_buffer.commit"})

    async with session.ws_connect(f"ws://{HOST}:{port}/v1/realtime") as socket:
        speaker = asyncio.create_task(speak(socket))
        last_news = None
        while True:
            event, now = await socket.receive_json(), time.monotonic()
            kind = event["type"].rsplit(".", 1)[-1]
            assert kind not in ("error", "failed"), event
            if kind in ("delta", "speech_stopped") and last_news is not None:
                if last_news >= start:
                    timings.gaps.append(now - last_news)
                last_news = now if kind == "delta" else None
            elif kind == "speech_started":
                last_news = now
            elif kind == "completed":
                if event["by_commit"]:
                    return await speaker
                endpoint = sent_at[min(int((event["end"] + ENDPOINT_SECONDS) / CHUNK_SECONDS), len(sent_at) - 1)]
                if endpoint >= start:
                    timings.finals.append(now - endpoint)


def send_streams(port: int, utterances: list[list[str]], streams: range, begin: float, seconds: float) -> Timings:
    timings = Timings()

    async def run() -> None:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            tasks = []
            for stream in streams:
                random = np.random.default_rng(stream)
                messages = [m for i in random.integers(len(utterances), size=int(seconds)) for m in utterances[i]]
                delay = random.uniform(0, WARM_UP_SECONDS)
                count = int((WARM_UP_SECONDS - delay + seconds) / CHUNK_SECONDS)
                tasks.append(
                    one_stream(session, port, messages[:count], begin + delay, begin + WARM_UP_SECONDS, timings)
                )
            await asyncio.gather(*tasks)

    asyncio.run(run())
    return timings


def live(server: Server, speech: np.ndarray, streams: int, seconds: float) -> str:
    utterances, processes = talk(speech), min(PROCESSES, streams)
    begin = time.monotonic() + 1
    shares = [(server.port, utterances, range(i, streams, processes), begin, seconds) for i in range(processes)]
    with multiprocessing.Pool(processes) as pool:
        parts = pool.starmap(send_streams, shares)
    gaps, finals, lateness = ([t for part in parts for t in getattr(part, name)] for name in vars(parts[0]))
    print(f"The clients' own lateness: {spread(lateness)}", file=sys.stderr)
    return f"{len(gaps)} gaps between partials: {spread(gaps)}. {len(finals)} finals: {spread(finals)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--vad", type=Path, required=True)
    parser.add_argument("--programs", type=Path, default=BENCH.parent / "build/bin")
    parser.add_argument("--only", nargs="+", choices=["overhead", "files", "live", "whisper"])
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--streams", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=15, help="of each load, after a warm-up")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        setup = Setup(args.programs, args.speech, args.vad, Path(work))
        speech = np.frombuffer(setup.recording(320).read_bytes()[44:], "<i2")
        with serving(setup.harken("serve", "sensevoice", "--vad", args.vad)) as server:
            rows = {
                "overhead": ("One 3 s WAV", lambda: overhead(setup, server, speech)),
                "files": (
                    f"{args.clients} clients, 10 s WAVs",
                    lambda: files(server, speech, args.clients, args.seconds),
                ),
                "live": (f"{args.streams} live streams", lambda: live(server, speech, args.streams, args.seconds)),
                "whisper": (
                    f"whisper-base, {args.clients} clients, 30 s WAVs",
                    lambda: whisper_files(setup, speech, args.clients, args.seconds),
                ),
            }
            for name in args.only or rows:
                title, measure = rows[name]
                print(f"| {title} | {measure()} |", flush=True)
            print(f"| Memory at the end | {server.resident_mb():.0f} MB |")


if __name__ == "__main__":
    main()
