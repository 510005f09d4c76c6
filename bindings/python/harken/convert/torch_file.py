"""Reads the tensors of a file from torch.save.

It is a zip archive of raw arrays, with a pickle that describes them. A pickle may name any function
to call, so no name is ever looked up: the few that describe tensors get stand-ins from this module,
and all others, such as an optimiser's, get one that does nothing.
"""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import ConversionError

# bfloat16, which NumPy lacks, is read as its bits.
_STORAGES = {"FloatStorage": "<f4", "HalfStorage": "<f2", "DoubleStorage": "<f8", "BFloat16Storage": "<u2"}
_WRAPPERS = ("state_dict", "model_state_dict", "model", "module")


class _Tensor(NamedTuple):
    storage: Any  # ("storage", its type, its file, its device, its length)
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def _ignore(*_arguments: object, **_keywords: object) -> None:
    pass


class _Unpickler(pickle.Unpickler):
    # Each stand-in is made anew, since a pickle can set attributes on what it is given.
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _Tensor(storage, offset, shape, strides)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        methods = ("__init__", "__call__", "__setstate__", "__setitem__", "append", "extend", "add")
        return type("Ignored", (), dict.fromkeys(methods, _ignore))

    def persistent_load(self, pid: Any) -> Any:
        return pid


class TorchFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not zipfile.is_zipfile(path):
            with path.open("rb") as file:
                start = file.read(40)
            if start.startswith(b"\x80"):
                raise ConversionError(f'"{path}" is in the format from before PyTorch 1.6. Load and save it again.')
            if start.startswith(b"version https://git-lfs"):
                raise ConversionError(f'"{path}" is only a Git LFS pointer. Run `git lfs pull` in its folder.')
            raise self._damaged("it is no zip archive")
        self._cached: tuple[str, bytes] = ("", b"")

    def __enter__(self) -> "TorchFile":
        try:
            self._archive = zipfile.ZipFile(self.path)
            index = next(name for name in self._archive.namelist() if name.endswith("/data.pkl"))
            self._folder = index.removesuffix("data.pkl")
            with self._archive.open(index) as file:
                state = _Unpickler(file).load()
            state = next((state[key] for key in _WRAPPERS if key in state), state)
            tensors = ((name, value) for name, value in state.items() if isinstance(value, _Tensor))
            self._tensors = {name.removeprefix("module."): tensor for name, tensor in tensors}
            self._shapes = {name: tuple(map(int, tensor.shape)) for name, tensor in self._tensors.items()}
        except Exception as error:  # a bad pickle can raise anything
            raise self._damaged("its list of tensors cannot be read") from error
        return self

    def __exit__(self, *_details: object) -> None:
        self._archive.close()

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return self._shapes

    def read(self, name: str) -> NDArray[np.float32]:
        tensor = self._tensors[name]
        try:
            _, kind, key, *_ = tensor.storage
            if kind not in _STORAGES.values():
                raise ConversionError(f'tensor "{name}" is not floating-point. Convert the unquantised checkpoint.')
            if self._cached[0] != key:  # tensors may share one array
                self._cached = (key, self._archive.read(f"{self._folder}data/{key}"))
            size = np.dtype(kind).itemsize
            strides = [size * stride for stride in tensor.strides]
            # NumPy checks that this stays within the bytes.
            values: NDArray[Any] = np.ndarray(tensor.shape, kind, self._cached[1], size * tensor.offset, strides)
        except (KeyError, TypeError, ValueError, OverflowError, EOFError, zipfile.BadZipFile) as error:
            raise self._damaged(f'tensor "{name}" cannot be read') from error
        if kind == _STORAGES["BFloat16Storage"]:
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return np.ascontiguousarray(values, np.float32)

    def _damaged(self, cause: str) -> ConversionError:
        return ConversionError(f'"{self.path}" is damaged, or is no PyTorch checkpoint: {cause}. Copy it again.')
