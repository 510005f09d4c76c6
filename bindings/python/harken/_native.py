"""harken.h in ctypes, which releases the GIL for each call. A test holds these structs to the header."""

import ctypes
import os
import sys
import weakref
from collections.abc import Callable
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_float,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from functools import cache
from typing import Any

from ._errors import BY_STATUS, HarkenError

FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "native")
SAMPLE_RATE = 16000


class Options(Structure):
    """A struct that opens with its own size."""

    def __init__(self, **fields: object) -> None:
        super().__init__(ctypes.sizeof(self), **fields)


class Progress(Structure):
    _fields_ = [("activity", c_int32), ("subject", c_char_p), ("done", c_double), ("total", c_double)]


class Word(Structure):
    _fields_ = [
        ("start_seconds", c_double),
        ("end_seconds", c_double),
        ("text", c_char_p),
        ("probability", c_float),
        ("space_before", c_int32),
    ]


class Segment(Structure):
    _fields_ = [
        ("start_seconds", c_double),
        ("end_seconds", c_double),
        ("text", c_char_p),
        ("language", c_char_p),
        ("emotion", c_char_p),
        ("event", c_char_p),
        ("words", POINTER(POINTER(Word))),
        ("word_count", c_uint64),
        ("channel", c_int32),
    ]


class Transcript(Structure):
    _fields_ = [
        ("text", c_char_p),
        ("model", c_char_p),
        ("device", c_char_p),
        ("language", c_char_p),
        ("duration_seconds", c_double),
        ("segment_count", c_uint64),
        ("token_count", c_uint64),
    ]


class ModelInfo(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("device", c_char_p),
        ("can_prompt", c_int32),
        ("can_translate", c_int32),
        ("kernels", c_char_p),
        ("reason", c_char_p),
        ("card", c_int32),
        ("gpu_unused", c_int32),
    ]


class LiveEvent(Structure):
    _fields_ = [("kind", c_int32), ("utterance", c_uint64), ("segment", POINTER(Segment)), ("added_text", c_char_p)]


class StoreEntry(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("description", c_char_p),
        ("licence", c_char_p),
        ("path", c_char_p),
        ("bytes", c_uint64),
    ]


LogCallback = CFUNCTYPE(None, c_void_p, c_int32, c_char_p)
ProgressCallback = CFUNCTYPE(c_int32, c_void_p, POINTER(Progress))
ReadCallback = CFUNCTYPE(c_int64, py_object, c_void_p, c_size_t)
SegmentCallback = CFUNCTYPE(None, c_void_p, c_size_t, POINTER(Segment), c_void_p)
TextCallback = CFUNCTYPE(None, py_object, c_char_p)
EntryCallback = CFUNCTYPE(None, py_object, POINTER(StoreEntry))


class ModelOptions(Options):
    _fields_ = [
        ("struct_size", c_uint32),
        ("backend", c_int32),
        ("device", c_int32),
        ("threads", c_int32),
        ("precision", c_int32),
        ("no_timestamps", c_int32),
        ("vad", c_char_p),
        ("store", c_char_p),
        ("step_ms", c_uint32),
        ("memory_mb", c_uint32),
        ("log", LogCallback),
        ("progress", ProgressCallback),
        ("user_data", c_void_p),
        ("kernels", c_char_p),
        ("kernel_folder", c_char_p),
        ("kernels_first", c_int32),
        ("skip_check", c_int32),
        ("no_gpu_warning", c_int32),
    ]


class AudioOptions(Options):
    _fields_ = [
        ("struct_size", c_uint32),
        ("track", c_int32),
        ("split_channels", c_int32),
        ("path", c_char_p),
        ("bytes", c_char_p),
        ("samples", c_void_p),
        ("size", c_size_t),
        ("sample_rate", c_int32),
        ("channels", c_int32),
        ("read", ReadCallback),
        ("user_data", py_object),
        ("name", c_char_p),
    ]


class TranscribeOptions(Options):
    _fields_ = [
        ("struct_size", c_uint32),
        ("no_itn", c_int32),
        ("language", c_char_p),
        ("progress", ProgressCallback),
        ("user_data", c_void_p),
        ("segment", SegmentCallback),
        ("hotwords", c_void_p),
        ("script", c_int32),
        ("no_word_times", c_int32),
        ("translate", c_int32),
        ("beams", c_int32),
        ("prompt", c_char_p),
        ("list_tokens", c_int32),
    ]


class CueOptions(Options):
    _fields_ = [
        ("struct_size", c_uint32),
        ("max_lines", c_int32),
        ("line_length", c_int32),
        ("cjk_line_length", c_int32),
        ("max_seconds", c_double),
    ]


class LiveOptions(Options):
    _fields_ = [
        ("struct_size", c_uint32),
        ("sample_rate", c_int32),
        ("channels", c_int32),
        ("partial_ms", c_int32),
        ("pause_ms", c_int32),
    ]


class StoreOptions(Options):
    _fields_ = [
        ("struct_size", c_uint32),
        ("store", c_char_p),
        ("log", LogCallback),
        ("progress", ProgressCallback),
        ("user_data", c_void_p),
    ]


_status, _handle, _handles = c_int32, c_void_p, POINTER(c_void_p)

# The result, and then the arguments.
FUNCTIONS: dict[str, list[Any]] = {
    "harken_version": [c_char_p],
    "harken_last_error": [c_char_p],
    "harken_model_load": [_status, c_char_p, POINTER(ModelOptions), _handles],
    "harken_model_free": [None, _handle],
    "harken_model_describe": [_status, _handle, POINTER(POINTER(ModelInfo))],
    "harken_diagnose": [_status, POINTER(ModelOptions), c_char_p, TextCallback, py_object],
    "harken_audio_open": [_status, POINTER(AudioOptions), _handles],
    "harken_audio_read": [_status, _handle, c_void_p, c_size_t, POINTER(c_size_t)],
    "harken_audio_status": [_status, _handle],
    "harken_audio_free": [None, _handle],
    "harken_hotwords_create": [_status, c_char_p, c_size_t, c_char_p, _handles],
    "harken_hotwords_free": [None, _handle],
    "harken_transcribe": [_status, _handle, _handle, POINTER(TranscribeOptions), _handles],
    "harken_transcribe_batch": [_status, _handle, _handles, c_size_t, POINTER(TranscribeOptions), _handles],
    "harken_result_transcript": [POINTER(Transcript), _handle],
    "harken_result_segment": [POINTER(Segment), _handle, c_size_t],
    "harken_result_format_cues": [_status, _handle, c_char_p, POINTER(CueOptions), POINTER(c_char_p)],
    "harken_result_free": [None, _handle],
    "harken_live_open": [_status, _handle, POINTER(TranscribeOptions), POINTER(LiveOptions), _handles],
    "harken_live_push": [_status, _handle, c_void_p, c_size_t],
    "harken_live_backlog": [c_double, _handle],
    "harken_live_finish": [_status, _handle],
    "harken_live_cancel": [None, _handle],
    "harken_live_next": [_status, _handle, c_int32, POINTER(POINTER(LiveEvent))],
    "harken_live_free": [None, _handle],
    "harken_store_list": [_status, POINTER(StoreOptions), EntryCallback, py_object],
    "harken_store_pull": [_status, c_char_p, POINTER(StoreOptions)],
    "harken_store_remove": [_status, c_char_p, POINTER(StoreOptions)],
}


@cache
def library() -> ctypes.CDLL:
    path = os.path.join(FOLDER, "libharken.dll" if sys.platform == "win32" else "libharken.so.0")
    try:
        loaded = ctypes.CDLL(path)
    except OSError as error:
        raise HarkenError(f"cannot load Harken's library: {error}. Install the package again with pip.") from error
    for name, (result, *arguments) in FUNCTIONS.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def error_of(status: int) -> HarkenError:
    return BY_STATUS.get(status, HarkenError)(decoded(library().harken_last_error()))


def check(status: int) -> None:
    if status:
        raise error_of(status)


def decoded(text: bytes) -> str:
    return text.decode(errors="replace")


def encoded(text: str | os.PathLike[str] | None) -> bytes | None:
    if text is None:
        return None
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else os.fsencode(text)
    if b"\0" in data:
        raise ValueError(f"{text!r} holds a null character")
    return data


class Handle:
    """Owns one of the library's objects, which is freed once no call refers to it. `needs` outlives it."""

    __slots__ = ("__weakref__", "free", "pointer")

    def __init__(self, free: Callable[[c_void_p], None], needs: object = None) -> None:
        self.pointer = c_void_p()
        self.free = weakref.finalize(self, _free, free, self.pointer, os.getpid(), needs)
        self.free.atexit = False  # a daemon thread may still be using it


def _free(free: Callable[[c_void_p], None], pointer: c_void_p, process: int, _needs: object) -> None:
    if os.getpid() == process:  # a forked child would wait for threads that it does not have
        free(pointer)
