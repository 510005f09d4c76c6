"""Transcribes a folder's recordings on a Ray cluster, into Parquet: python archive.py FOLDER OUTPUT [MODEL]"""

import sys
from pathlib import Path

import ray

import harken.ray

folder, output = (Path(argument).resolve() for argument in sys.argv[1:3])
files = ray.data.from_items([{"path": str(path)} for path in folder.rglob("*") if path.is_file()])
transcripts = harken.ray.transcribe(files, sys.argv[3] if len(sys.argv) > 3 else "whisper-tiny", workers=2)
transcripts.write_parquet(str(output))
