#!/usr/bin/env python3
"""Error rates of a manifest's English clips, joined with pauses, as a file and as a Realtime session.

Both go through the official `openai` client. The exit status is 1 if the session's is over 1.5 points worse.
"""

import argparse
import base64
import sys
from pathlib import Path

import jiwer
import numpy as np
import openai
import score
from measuring import BENCH, wave_bytes
from serving import HOST, LIVE_RATE, pcm, serving

PAUSE = bytes(2 * LIVE_RATE)  # a second


def as_file(client: openai.OpenAI, sound: bytes, language: str) -> str:
    file = wave_bytes(np.frombuffer(sound, "<i2"), LIVE_RATE)
    return client.audio.transcriptions.create(model="whisper-1", file=("all.wav", file), language=language).text


def as_session(client: openai.OpenAI, sound: bytes, language: str) -> str:
    finals = []
    with client.realtime.connect(model="gpt-live-transcribe") as connection:
        connection.session.update(
            session={"type": "transcription", "audio": {"input": {"transcription": {"language": language}}}}
        )
        for first in range(0, len(sound), 48000):
            connection.input_audio_buffer.append(audio=base64.b64encode(sound[first : first + 48000]).decode())
        connection.input_audio_buffer.commit()
        for event in connection:
            if event.type == "conversation.item.input_audio_transcription.completed":
                finals.append(event.transcript)
            if getattr(event, "by_commit", False):
                break
    return " ".join(finals)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("options", nargs="*", help="for `harken serve`, after --")
    parser.add_argument("--language", default="en", choices=["en", "auto"])
    parser.add_argument("--harken", type=Path, default=BENCH.parent / "build/bin/harken")
    args = parser.parse_intermixed_args()
    rows = [row for row in score.read(args.manifest).values() if row["language"] == "en"]
    sound = PAUSE.join(pcm(args.manifest.parent / row["file"]) for row in rows)
    said = " ".join(word for row in rows for word in score.units(row["text"], "en"))
    with serving([args.harken, "serve", *args.options]) as server:
        client = openai.OpenAI(base_url=f"http://{HOST}:{server.port}/v1", api_key="none")
        texts = [way(client, sound, args.language) for way in (as_file, as_session)]
    file, live = (100 * jiwer.wer(said, " ".join(score.units(text, "en"))) for text in texts)
    print(f"{len(rows)} clips, {len(said.split())} words: {file:.1f}% as a file, {live:.1f}% live")
    sys.exit(1 if live > file + 1.5 else 0)


if __name__ == "__main__":
    main()
