"""The way back from the library into Python. An exception cannot cross C, so it cancels the call and is raised after.

Callbacks run on the thread that made the call, so each finds its `Call` in a thread-local.
"""

import atexit
import ctypes
import io
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from . import _native
from ._errors import CancelledError
from ._results import Progress, Segment, read_segment

_logger = logging.getLogger("harken")
_thread = threading.local()
_running: set["Call"] = set()


class Call:
    """The scope of library calls that may call back."""

    def __init__(
        self,
        progress: Callable[[Progress], object] | None = None,
        cancel: threading.Event | None = None,
        on_segment: Callable[[Segment], object] | None = None,
        owner: object = None,
    ) -> None:
        self.progress, self.cancel, self.on_segment, self.owner = progress, cancel, on_segment, owner
        self.failure: BaseException | None = None
        self.is_reading = False  # from the caller's file object, which may block for ever

    def __enter__(self) -> "Call":
        self._outer = getattr(_thread, "call", None)
        self._hook = sys.unraisablehook if threading.current_thread() is threading.main_thread() else None
        if self._hook:
            sys.unraisablehook = self._catch_signal
        _thread.call = self
        _running.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _running.discard(self)
        _thread.call = self._outer
        if self._hook and sys.unraisablehook == self._catch_signal:
            sys.unraisablehook = self._hook
        if self.failure:
            try:
                raise self.failure from self.failure.__cause__
            finally:
                self.failure = None  # its traceback refers to this object

    def _catch_signal(self, unraisable: "sys.UnraisableHookArgs") -> None:
        """A signal that came during the library's work is handled as a callback starts, before any `try` in it."""
        trace = unraisable.exc_traceback
        if trace and trace.tb_frame.f_globals is globals():
            self.failure = unraisable.exc_value
        elif self._hook:
            self._hook(unraisable)

    @property
    def should_stop(self) -> bool:
        return self.failure is not None or (self.cancel is not None and self.cancel.is_set())


def guarded(body: Callable[..., int | None], on_failure: int | None = None) -> Callable[..., int | None]:
    def callback(*arguments: object) -> int | None:
        call: Call = _thread.call
        try:
            return body(call, *arguments)
        except BaseException as error:
            call.failure = error
            return on_failure

    return callback


def _log(_call: Call, _data: None, level: int, message: bytes) -> None:
    _logger.log(logging.WARNING if level else logging.INFO, "%s", _native.decoded(message))


def _report(call: Call, _data: None, pointer: Any) -> int:
    if call.progress and not call.should_stop:
        now = pointer[0]
        subject, total = _native.decoded(now.subject), now.total or None
        call.progress(Progress("transcribing" if now.activity else "downloading", subject, now.done, total))
    return call.should_stop


def _deliver(call: Call, _data: None, _input: int, pointer: Any, _added_text: int) -> None:
    if call.on_segment and not call.should_stop:
        call.on_segment(read_segment(pointer[0]))


def _read(call: Call, file: Any, buffer: int, size: int) -> int:
    call.is_reading = True
    try:
        if call.should_stop:
            raise call.failure or CancelledError("the call was cancelled")
        # read1 gives what a pipe has, without waiting for the rest.
        data = file.read1(size) if isinstance(file, io.BufferedReader) else file.read(size)
    finally:
        call.is_reading = False
    if not isinstance(data, bytes) or len(data) > size:
        raise TypeError(f"read({size}) must give at most that many bytes. Open the file in blocking, binary mode.")
    ctypes.memmove(buffer, data, len(data))
    return len(data)


log = _native.LogCallback(guarded(_log))
report = _native.ProgressCallback(guarded(_report, on_failure=1))
deliver = _native.SegmentCallback(guarded(_deliver))
read = _native.ReadCallback(guarded(_read, on_failure=-1))


def cancel_calls_of(owner: object) -> None:
    for call in list(_running):
        if call.owner is owner:
            call.failure = CancelledError("the model was closed")


@atexit.register
def _stop_daemon_threads() -> None:
    """Python ends a thread that calls back after this point, and doing so within C++ would abort the process."""
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline and (calls := [call for call in list(_running) if not call.is_reading]):
        for call in calls:
            call.failure = SystemExit()
        time.sleep(0.01)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_running.clear)
