"""One exception for each of the library's statuses. Each message names the cause and the remedy."""


class HarkenError(Exception):
    """The base of all that the library reports."""


class InvalidArgumentError(HarkenError, ValueError):
    """An option is out of range, or at odds with another."""


class UnsupportedError(HarkenError, ValueError):
    """The model cannot honour an option."""


class FileError(HarkenError, OSError):
    """A file is missing, unreadable or unwritable."""


class BadModelError(HarkenError):
    """The model's files are damaged, or of an unknown kind."""


class BadAudioError(HarkenError):
    """The input holds no sound that can be decoded."""


class NetworkError(HarkenError):
    """A download failed."""


class HubRefusedError(NetworkError):
    """The hub has no such model, or not for this user."""


class DeviceError(HarkenError):
    """The GPU was asked for, and cannot be used."""


class OutOfMemoryError(HarkenError, MemoryError):
    """The host or the card has too little memory."""


class NonFiniteError(HarkenError):
    """The network's result was NaN or infinite."""


class CancelledError(HarkenError):
    """The `cancel` event was set, or the model was closed."""


class GpuUnusedWarning(RuntimeWarning):
    """An NVIDIA card is present, but the CPU runs. It is given once in a process."""


BY_STATUS: dict[int, type[HarkenError]] = {
    1: InvalidArgumentError,
    2: UnsupportedError,
    3: FileError,
    4: BadModelError,
    5: BadAudioError,
    6: NetworkError,
    7: HubRefusedError,
    8: DeviceError,
    9: OutOfMemoryError,
    10: NonFiniteError,
    11: CancelledError,
}
