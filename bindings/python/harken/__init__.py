"""Speech to text, on the CPU or an NVIDIA GPU.

model = harken.Model("whisper-base")
segments, info = model.transcribe("talk.mp3")
"""

from ._audio import Audio, AudioLike, decode_audio
from ._errors import (
    BadAudioError,
    BadModelError,
    CancelledError,
    DeviceError,
    FileError,
    GpuUnusedWarning,
    HarkenError,
    HubRefusedError,
    InvalidArgumentError,
    NetworkError,
    NonFiniteError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._live import Live
from ._model import Model
from ._options import DeviceOptions, LiveOptions, Request, TranscribeOptions
from ._results import Device, Info, LiveEvent, Progress, Segment, Transcript, Word
from ._store import StoredModel, diagnose, download_model, list_models, remove_model, version

__all__ = [
    "Audio",
    "AudioLike",
    "BadAudioError",
    "BadModelError",
    "CancelledError",
    "Device",
    "DeviceError",
    "DeviceOptions",
    "FileError",
    "GpuUnusedWarning",
    "HarkenError",
    "HubRefusedError",
    "Info",
    "InvalidArgumentError",
    "Live",
    "LiveEvent",
    "LiveOptions",
    "Model",
    "NetworkError",
    "NonFiniteError",
    "OutOfMemoryError",
    "Progress",
    "Request",
    "Segment",
    "StoredModel",
    "TranscribeOptions",
    "Transcript",
    "UnsupportedError",
    "Word",
    "decode_audio",
    "diagnose",
    "download_model",
    "list_models",
    "remove_model",
    "version",
]
