"""Running other programs, and what the test clips say."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHORT = "Please open the kitchen window."
PAUSES = ["Good morning.", "The train will leave the station soon.", "Remember your umbrella."]


def run(
    *command: object, status: int = 0, cwd: Path | None = None, timeout: float = 300, **variables: str
) -> subprocess.CompletedProcess[str]:
    finished = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        check=False,
    )
    assert finished.returncode == status, finished.stdout + finished.stderr
    return finished
