"""Running a program under the system's limits."""

import resource
import signal
import subprocess


def run(command, *, memory_mb=None, file_bytes=None, dies=False, **how):
    """A write past `file_bytes` fails as on a full disk, or with `dies` kills the process at that very byte."""

    def set_limits():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if memory_mb is not None:
            resource.setrlimit(resource.RLIMIT_DATA, (memory_mb << 20,) * 2)
        if file_bytes is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes,) * 2)
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL if dies else signal.SIG_IGN)

    return subprocess.run(command, capture_output=True, encoding="utf-8", preexec_fn=set_limits, timeout=600, **how)
