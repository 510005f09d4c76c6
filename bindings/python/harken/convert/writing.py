"""Writes the GGUF file a tensor at a time, so that the model is never all in memory."""

import contextlib
import glob
import math
import os
import secrets
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from .errors import ConversionError
from .layouts import Layout
from .torch_file import TorchFile

_Type = gguf.GGMLQuantizationType
_TYPES = {"q8": _Type.Q8_0, "f16": _Type.F16, "f32": _Type.F32}


def _is_memory(name: str) -> bool:
    """PyTorch has these as (channels, 1, taps), and the file as (taps, channels)."""
    return name.endswith("fsmn_block.weight")


def _stored(name: str, values: NDArray[np.float32], kind: _Type) -> NDArray[Any]:
    if not np.isfinite(values).all():
        raise ConversionError(f'tensor "{name}" holds NaN or infinity. Use a checkpoint from before training diverged.')
    if kind != _Type.F32 and np.abs(values).max() > np.finfo(np.float16).max:
        raise ConversionError(f'tensor "{name}" has values too large for this type. Use --type f32.')
    stored: NDArray[Any] = gguf.quantize(values[:, 0, :].T if _is_memory(name) else values, kind)
    return np.ascontiguousarray(stored)


def _write_header(writer: gguf.GGUFWriter, layout: Layout, weight_type: _Type) -> dict[str, _Type]:
    """Gives the type of each tensor, in their order."""
    for key, value in layout.settings.items():
        if isinstance(value, list):
            writer.add_array(key, value)
        elif isinstance(value, float):
            writer.add_float32(key, value)
        else:
            writer.add_uint32(key, value)

    kinds = {}
    for name, shape in ({name: vector.shape for name, vector in layout.cmvn.items()} | layout.shapes).items():
        fits = name in layout.linears and shape[-1] % gguf.GGML_QUANT_SIZES[weight_type][0] == 0
        kinds[name] = weight_type if fits else _Type.F32
        block, block_bytes = gguf.GGML_QUANT_SIZES[kinds[name]]
        stored_shape = (shape[2], shape[0]) if _is_memory(name) else shape
        size = math.prod(shape) // block * block_bytes
        writer.add_tensor_info(name, stored_shape, np.dtype(np.float32), size, kinds[name])

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    return kinds


def _write(path: Path, layout: Layout, weights: TorchFile, weight_type: _Type) -> None:
    with contextlib.closing(gguf.GGUFWriter(path, layout.architecture)) as writer:
        kinds = _write_header(writer, layout, weight_type)
    # GGUFWriter would write through NumPy, which can lose a tensor's end to a full disk without a word.
    with path.open("r+b") as file:
        file.write(bytes(-file.seek(0, os.SEEK_END) % writer.data_alignment))
        for name, kind in kinds.items():
            stored = _stored(name, layout.cmvn[name] if name in layout.cmvn else weights.read(name), kind)
            file.write(stored.tobytes() + bytes(-stored.nbytes % writer.data_alignment))
        file.flush()
        os.fsync(file.fileno())


def write_gguf(path: Path, layout: Layout, weights: TorchFile, weight_type: str) -> None:
    if not path.parent.is_dir():
        raise ConversionError(f'there is no folder "{path.parent}" to write into.')
    # What killed runs left. One that is still writing this same file fails, and leaves it to this one.
    for abandoned in path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * 8}.partial"):
        with contextlib.suppress(OSError):
            abandoned.unlink()
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        _write(partial, layout, weights, _TYPES[weight_type])
        partial.replace(path)
    except OSError as error:
        remedy = "Check that its disk has room, and that no other run is writing it."
        raise ConversionError(f'cannot write "{path}": {error.strerror or error}. {remedy}') from error
    finally:
        partial.unlink(missing_ok=True)
