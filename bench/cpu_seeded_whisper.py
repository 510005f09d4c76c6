"""Times seeded Whisper on the CPU beside CTranslate2, on a machine that cannot download the real weights."""

import os
import sys

import comparing
from comparing import MOST_SLOW_RUNS, THREADS, WHISPER_SECONDS, Comparison, release
from measuring import BENCH, Command, Row, Setup, describe_process, reading


def measure(setup: Setup, runs: int) -> Row:
    os.environ["HARKEN_HOME"] = str(setup.work / "store")
    cpu = ["--backend", "cpu", *THREADS]
    rows = []
    for model, lengths in WHISPER_SECONDS.items():
        seconds = ["--seconds", *map(str, lengths)]
        ours = setup.harken("bench", model, "--json", "--speech", setup.speech, *cpu, *seconds)
        script = BENCH / "whisper_seeded_baseline.py"
        theirs: Command = [sys.executable, script, setup.seeded(model), *THREADS, *seconds]
        comparison = Comparison(f"{model}, seeded", ours, {f"CTranslate2 {release('ctranslate2')}": theirs})
        rows += comparing.measure(comparison, min(runs, MOST_SLOW_RUNS) if "turbo" in model else runs)

    clip = ["--vad", str(setup.vad), str(setup.recording(10)), *cpu]
    warm = setup.bench("whisper-base", "--from-file", *clip)[0]["ms"] / 1000
    figure = describe_process(setup.harken("transcribe", "whisper-base", *clip), warm)
    return {
        "hardware": f"{comparing.describe_processor(rows[0]['device'])}: seeded Whisper",
        "rows": rows,
        "subject": "whisper-base, seeded, with its 8-bit copy cached",
        "readings": [reading("Whole process, 10 s clip, 2 threads", figure)],
    }
