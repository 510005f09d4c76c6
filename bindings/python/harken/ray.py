"""Transcribes a Ray Data dataset, with one resident model in each worker. It needs the extra `harken[ray]`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

try:
    import pyarrow as pa
    import ray.data
except ImportError as error:
    raise ImportError(f'harken.ray needs Ray Data ({error}). Install it: pip install "ray[data]"') from error

from ._audio import Audio, as_samples
from ._errors import BadAudioError, FileError, HarkenError, InvalidArgumentError, NonFiniteError
from ._model import Model
from ._native import SAMPLE_RATE, encoded
from ._options import Request
from ._results import Transcript

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["transcribe"]

_TIMES = [("start", pa.float64()), ("end", pa.float64())]
_WORD = pa.struct([*_TIMES, ("word", pa.string()), ("probability", pa.float32())])
_TAGS = [(name, pa.string()) for name in ("language", "emotion", "event")]
_SEGMENT = pa.struct([*_TIMES, ("text", pa.string()), ("words", pa.list_(_WORD)), *_TAGS, ("channel", pa.int32())])
# The types are fixed, so that a block with no error, or with nothing else, has the schema of the others.
_COLUMNS = {
    "text": pa.string(),
    "language": pa.string(),
    "duration": pa.float64(),
    "model": pa.string(),
    "device": pa.string(),
    "segments": pa.list_(_SEGMENT),
    "error": pa.string(),
}
# Any other error is the worker's, such as a failed card, and would mark sound files as bad.
_FAULTS_OF_A_ROW = (BadAudioError, FileError, InvalidArgumentError, NonFiniteError)


def _as_row(outcome: Transcript | HarkenError) -> dict[str, Any]:
    if isinstance(outcome, Transcript):
        return outcome.info._asdict() | {"segments": list(outcome.segments)}
    if not isinstance(outcome, _FAULTS_OF_A_ROW):
        raise outcome
    return {"error": str(outcome)}


class _Transcriber:
    def __init__(
        self, column: str, prefix: str, sample_rate: int, name: str, model_options: dict[str, Any], request: Request
    ) -> None:
        self.column, self.prefix, self.sample_rate, self.request = column, prefix, sample_rate, request
        self.model = Model(name, **model_options)

    def _as_audio(self, cell: Any) -> Audio | HarkenError:
        if not cell.is_valid:
            return BadAudioError(f'the row has nothing in its column "{self.column}"')
        value = cell.values.to_numpy(zero_copy_only=False) if isinstance(cell, pa.ListScalar) else cell.as_py()
        try:
            if isinstance(value, str):
                encoded(value)
            elif hasattr(value, "__array__"):
                value = as_samples(value)
        except ValueError as error:
            return InvalidArgumentError(str(error))
        return Audio(value, self.sample_rate)

    def __call__(self, batch: pa.Table) -> pa.Table:
        if self.column not in batch.column_names:
            raise ValueError(f'there is no column "{self.column}". Choose `column` from {batch.column_names}.')
        if taken := [self.prefix + name for name in _COLUMNS if self.prefix + name in batch.column_names]:
            raise ValueError(f"the dataset has the columns {taken} already. Give a `prefix` for Harken's.")
        inputs = [self._as_audio(cell) for cell in batch[self.column]]
        audios = [each for each in inputs if isinstance(each, Audio)]
        outcomes = iter(self.model.transcribe_batch(audios, return_exceptions=True, **self.request))
        rows = [_as_row(next(outcomes) if isinstance(each, Audio) else each) for each in inputs]
        for name, kind in _COLUMNS.items():
            batch = batch.append_column(self.prefix + name, pa.array([row.get(name) for row in rows], kind))
        return batch


def transcribe(
    dataset: ray.data.Dataset,
    model: str | os.PathLike[str] = "auto",
    *,
    workers: int,
    column: str = "path",
    prefix: str = "",
    cpus_per_worker: int = 1,
    gpus_per_worker: float = 0,
    batch_size: int = 64,
    sample_rate: int = SAMPLE_RATE,
    model_options: Mapping[str, Any] | None = None,
    **request: Unpack[Request],
) -> ray.data.Dataset:
    """Adds the columns text, language, duration, model, device, segments and error.

    Each row gives one row. A bad file's has only `error`, which is null in the others. If a worker dies, Ray starts
    another and runs its batches again.

    Args:
        model: As for `Model`. A path must be the same on every machine.
        workers: How many models run at once.
        column: Holds paths that every worker can read, files' bytes, or arrays of samples at `sample_rate`.
        prefix: Goes before the names of the new columns.
        gpus_per_worker: 0 for the CPU. Otherwise a worker fails rather than fall back to it.
        model_options: More keyword arguments for `Model`.
    """
    options = {"device": "cuda" if gpus_per_worker else "cpu", "cpu_threads": cpus_per_worker, **(model_options or {})}
    if not isinstance(hotwords := request.get("hotwords"), str | None):
        request["hotwords"] = list(hotwords)  # every batch reads them again
    return dataset.map_batches(
        _Transcriber,
        fn_constructor_args=(column, prefix, sample_rate, os.fspath(model), options, request),
        compute=ray.data.ActorPoolStrategy(size=workers),
        batch_format="pyarrow",
        batch_size=batch_size,
        num_cpus=cpus_per_worker,
        num_gpus=gpus_per_worker,
    )
