"""From paths, bytes, file objects and arrays to the library's audio."""

from __future__ import annotations

import io
import os
from ctypes import c_size_t
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, cast

from . import _calls, _native
from ._native import SAMPLE_RATE, Handle, library

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Array(Protocol):
    def __array__(self) -> Any: ...


Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | Readable | Array


class Audio(NamedTuple):
    """An input with options of its own."""

    source: Source
    """A path; a file's bytes or a binary file object, in any format; or an array of samples."""
    sample_rate: int = SAMPLE_RATE
    """Of an array."""
    track: int = 0
    """From 1, among a video's sound tracks; 0 for the default one."""
    split_channels: bool = False
    """Whether each channel is transcribed apart."""
    name: str | None = None
    """For messages."""


AudioLike: TypeAlias = Source | Audio


def as_samples(array: Array) -> NDArray[float32]:
    """Contiguous floats with full scale at 1. It is the caller's own memory if that is what they gave."""
    import numpy

    samples = numpy.asarray(array)
    is_pcm = samples.dtype.kind == "i" and samples.dtype.itemsize in (2, 4)
    if not is_pcm and samples.dtype.kind != "f":
        raise TypeError(f"samples must be floats from -1 to 1, int16 or int32, not {samples.dtype}")
    if samples.ndim not in (1, 2):
        raise ValueError(f"samples must have one axis, or two with the channels, not the shape {samples.shape}")
    floats = numpy.ascontiguousarray(samples, numpy.float32)
    if is_pcm:
        floats /= 2.0 ** (8 * samples.dtype.itemsize - 1)
    return floats


def open_audio(audio: AudioLike) -> Handle:
    """Within a `Call`, since a file object is read at once."""
    source, sample_rate, track, split_channels, name = audio if isinstance(audio, Audio) else Audio(audio)
    options = _native.AudioOptions(track=track, split_channels=split_channels, name=_native.encoded(name))
    samples = None
    if isinstance(source, (str, os.PathLike)):
        options.path = _native.encoded(source)
    elif isinstance(source, (bytes, bytearray, memoryview)):
        data = bytes(source)
        options.bytes, options.size = data, len(data)
    elif hasattr(source, "__array__"):
        samples = as_samples(cast(Array, source))
        # soundfile puts the channels last, and librosa and torchaudio put them first.
        if samples.ndim == 2 and 0 < samples.shape[0] < samples.shape[1]:
            samples = as_samples(samples.T)
        options.samples, options.size = samples.ctypes.data, samples.size
        options.sample_rate, options.channels = sample_rate, samples.shape[1] if samples.ndim == 2 else 1
    elif isinstance(source, io.TextIOBase):
        raise TypeError("the audio's file is open as text. Open it in binary mode.")
    elif hasattr(source, "read"):
        options.read, options.user_data = _calls.read, source
        if name is None and isinstance(own_name := getattr(source, "name", None), str):
            options.name = _native.encoded(own_name)
    else:
        raise TypeError(f"audio must be a path, bytes, a binary file object or an array, not {type(source).__name__}")
    handle = Handle(library().harken_audio_free, needs=(options, samples))
    _native.check(library().harken_audio_open(options, handle.pointer))
    return handle


def decode_audio(audio: AudioLike) -> NDArray[float32]:
    """All of the sound, as mono samples at 16 kHz. It needs NumPy."""
    import numpy

    block_size = 1 << 20
    blocks, count = [], c_size_t(block_size)
    with _calls.Call() as call:
        handle = open_audio(audio)
        while count.value == block_size and not call.should_stop:
            block = numpy.empty(block_size, numpy.float32)
            _native.check(library().harken_audio_read(handle.pointer, block.ctypes.data, block_size, count))
            blocks.append(block[: count.value])
    return numpy.concatenate(blocks)
