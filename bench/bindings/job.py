"""The Python side of ../interfaces.py: MODEL VAD FORMAT HOTWORDS FOLDER FILE..."""

import sys
from pathlib import Path

import harken

name, vad, form, hotwords, folder, *files = sys.argv[1:]
with harken.Model(name, vad=vad) as model:
    transcripts = model.transcribe_batch(files, language="en", word_timestamps=form != "txt", hotwords=hotwords or None)
    for file, transcript in zip(files, transcripts, strict=True):
        Path(folder, f"{Path(file).stem}.{form}").write_text(transcript.format(form), encoding="utf-8")
