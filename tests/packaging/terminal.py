"""Runs a program on a pseudo-terminal, which Wine presents to it as a console."""

import contextlib
import os
import subprocess
import termios
import threading

from running import Machine


class Terminal:
    def __init__(self, machine: Machine, arguments: list[str]) -> None:
        self._screen, inner = os.openpty()
        termios.tcsetwinsize(inner, (50, 500))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *machine.command, *arguments],
            env=os.environ | machine.environment,
            stdin=inner,
            stdout=inner,
            stderr=inner,
        )
        os.close(inner)
        self._shown = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while data := os.read(self._screen, 4096):
                self._shown += data

    def type(self, keys: bytes) -> None:
        os.write(self._screen, keys)

    def finish(self) -> tuple[int, str]:
        """The exit status, and all that was shown."""
        status = self.process.wait(timeout=300)
        self._reader.join(timeout=10)
        return status, self._shown.decode()
