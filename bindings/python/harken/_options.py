"""The keyword arguments that several calls share, and their way into the library's structs."""

import os
import threading
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Literal, TypedDict

from . import _calls, _native
from ._errors import InvalidArgumentError
from ._native import Handle, encoded, library
from ._results import Progress


class DeviceOptions(TypedDict, total=False):
    device: Literal["auto", "cpu", "cuda"]
    """ "auto" takes a GPU if one works, and "cuda" fails if none does."""
    device_index: int | None
    """The card's CUDA number. By default, the first that works."""
    cpu_threads: int
    """By default, as many as the process may use."""
    precision: Literal["fast", "exact"]
    kernels: str | os.PathLike[str] | None
    """ "cuda12", "cuda13" or a kernel set's file. By default, the first that works."""
    skip_check: bool
    """Whether to try the kernels whatever CUDA version the driver reports."""


class Request(TypedDict, total=False):
    language: str | None
    """A code such as "en". By default it is detected."""
    task: Literal["transcribe", "translate"]
    beam_size: int
    """Whisper's. By default 1, or 5 with hotwords."""
    initial_prompt: str | None
    hotwords: str | Iterable[str] | None
    """Words and phrases that are likely to be said. Each may end in a weight, as "Harken:2" does."""
    word_timestamps: bool
    """True by default. False saves their cost."""
    itn: bool
    """False makes SenseVoice leave out punctuation, capitals and digits."""
    script: Literal["simplified", "traditional"]


class TranscribeOptions(Request, total=False):
    progress: Callable[[Progress], object] | None
    """Called about 20 times a second. An exception from it stops the call."""
    cancel: threading.Event | None
    """Once it is set, the call raises CancelledError."""


class LiveOptions(Request, total=False):
    sample_rate: int
    channels: int
    partial_ms: int
    """Of sound between two partial texts: 300 by default, and negative for none."""
    pause_ms: int
    """That ends an utterance: 800 by default."""
    progress: Callable[[Progress], object] | None
    """Gets the progress of what "auto" downloads."""


def _choice(name: str, value: str, *choices: str) -> int:
    if value not in choices:
        raise InvalidArgumentError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}")
    return choices.index(value)


def model_options(
    device: str = "auto",
    device_index: int | None = None,
    cpu_threads: int = 0,
    precision: str = "fast",
    kernels: str | os.PathLike[str] | None = None,
    skip_check: bool = False,
) -> _native.ModelOptions:
    return _native.ModelOptions(
        backend=_choice("device", device, "auto", "cpu", "cuda"),
        device=0 if device_index is None else device_index + 1,
        threads=cpu_threads,
        precision=_choice("precision", precision, "fast", "exact"),
        kernels=encoded(kernels),
        skip_check=skip_check,
        no_gpu_warning=True,
        log=_calls.log,
        progress=_calls.report,
    )


@lru_cache(maxsize=16)
def _hotwords(entries: str) -> Handle:
    """The library compiles a list once for each model, so a list that comes again is given the same handle."""
    handle, data = Handle(library().harken_hotwords_free), entries.encode()
    _native.check(library().harken_hotwords_create(data, len(data), None, handle.pointer))
    return handle


def transcribe_options(
    language: str | None = None,
    task: str = "transcribe",
    beam_size: int = 0,
    initial_prompt: str | None = None,
    hotwords: str | Iterable[str] | None = None,
    word_timestamps: bool = True,
    itn: bool = True,
    script: str = "simplified",
) -> _native.TranscribeOptions:
    options = _native.TranscribeOptions(
        language=encoded(language),
        translate=_choice("task", task, "transcribe", "translate"),
        beams=beam_size,
        prompt=encoded(initial_prompt),
        no_word_times=not word_timestamps,
        no_itn=not itn,
        script=_choice("script", script, "simplified", "traditional"),
        progress=_calls.report,
    )
    if hotwords is not None:
        options.hotwords_owner = _hotwords(hotwords if isinstance(hotwords, str) else "\n".join(hotwords))
        options.hotwords = options.hotwords_owner.pointer
    return options
