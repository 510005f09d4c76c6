"""The `harken` command: the native program within this package."""

import os
import signal
import subprocess
import sys

from ._native import FOLDER


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["convert"]:
        from .convert import main as convert

        sys.exit(convert(arguments[1:]))
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: None)  # the program gets Ctrl+C too, and answers it
        sys.exit(subprocess.call([os.path.join(FOLDER, "harken.exe"), *arguments]))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    program = os.path.join(FOLDER, "harken")
    os.execv(program, [program, *arguments])


if __name__ == "__main__":
    main()
