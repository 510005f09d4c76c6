"""Sound that is transcribed while it arrives."""

from __future__ import annotations

import array
import threading
from collections.abc import Callable, Iterator
from ctypes import POINTER
from typing import Any, Final

from . import _native
from ._audio import Array, as_samples
from ._calls import Call
from ._native import Handle, library
from ._options import transcribe_options
from ._results import LiveEvent, Progress, read_segment

_KINDS: Final = ("started", "partial", "stopped", "final")


class Live:
    """Made by `Model.live`. Any thread may push, and the work is done by the one that takes the events."""

    def __init__(
        self,
        open_model: Callable[[], Handle],
        sample_rate: int = _native.SAMPLE_RATE,
        channels: int = 1,
        partial_ms: int = 0,
        pause_ms: int = 0,
        progress: Callable[[Progress], object] | None = None,
        **request: Any,
    ) -> None:
        options = _native.LiveOptions(
            sample_rate=sample_rate, channels=channels, partial_ms=partial_ms, pause_ms=pause_ms
        )
        model = open_model()
        handle = Handle(library().harken_live_free, needs=model)
        with Call():
            status = library().harken_live_open(model.pointer, transcribe_options(**request), options, handle.pointer)
            _native.check(status)
        self._handle: Handle | None = handle
        self._open_model, self._channels, self._progress = open_model, channels, progress
        self._taking = threading.Lock()
        self._has_ended = False
        self._pushing = threading.Lock()
        self._spare_bytes = b""  # of a frame that the next chunk completes

    def _open_handle(self) -> Handle:
        if (handle := self._handle) is None:
            raise ValueError("the live stream is closed")
        self._open_model()
        return handle

    def _whole_frames(self, chunk: bytes) -> bytes:
        with self._pushing:
            data = self._spare_bytes + chunk
            end = len(data) - len(data) % (2 * max(self._channels, 1))
            self._spare_bytes = data[end:]
        return data[:end]

    def push(self, chunk: Array | bytes) -> None:
        """Copies an array of samples, with any channels last, or 16-bit PCM bytes, cut anywhere. It never waits."""
        handle = self._open_handle()
        if isinstance(chunk, (bytes, bytearray, memoryview)):
            floats = array.array("f", [sample / 32768 for sample in array.array("h", self._whole_frames(bytes(chunk)))])
            address, count = floats.buffer_info()
        else:
            samples = as_samples(chunk)
            if samples.ndim == 2 and samples.shape[1] != self._channels:
                raise ValueError(f"a chunk must have the shape (frames, {self._channels}), not {samples.shape}")
            address, count = samples.ctypes.data, samples.size
        if count:
            _native.check(library().harken_live_push(handle.pointer, address, count))

    @property
    def backlog(self) -> float:
        """Seconds of sound that wait to be looked at. None is dropped, so a fast source should pause while it grows."""
        handle = self._open_handle()
        return float(library().harken_live_backlog(handle.pointer))

    def finish(self) -> None:
        """Says that no more sound will come."""
        handle = self._open_handle()
        _native.check(library().harken_live_finish(handle.pointer))

    def _next(self, timeout_ms: int) -> LiveEvent | None:
        pointer = POINTER(_native.LiveEvent)()
        with self._taking, Call(self._progress):
            handle = self._open_handle()
            _native.check(library().harken_live_next(handle.pointer, timeout_ms, pointer))
            if not pointer:
                return None
            event = pointer[0]
            if event.kind == len(_KINDS):
                self._has_ended = True
                return None
            segment = read_segment(event.segment[0])
            return LiveEvent(_KINDS[event.kind], event.utterance, segment, _native.decoded(event.added_text or b""))

    def poll(self, timeout: float = 0) -> list[LiveEvent]:
        """The events that are ready, after waiting up to `timeout` seconds for the first."""
        events: list[LiveEvent] = []
        waiting_ms = round(timeout * 1000)
        while True:
            slice_ms = 0 if events else max(min(waiting_ms, 100), 0)  # short, for Ctrl+C's sake
            waiting_ms -= slice_ms
            if event := self._next(slice_ms):
                events.append(event)
            elif events or waiting_ms <= 0 or self._has_ended:
                return events

    def __iter__(self) -> Iterator[LiveEvent]:
        """Waits for each event, until the last one after `finish`."""
        while not self._has_ended:
            if event := self._next(100):
                yield event

    def close(self) -> None:
        """Drops the work that is left."""
        handle, self._handle = self._handle, None
        if handle:
            library().harken_live_cancel(handle.pointer)

    def __enter__(self) -> Live:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
