"""What needs no loaded model: the store of downloads, and the report on this machine."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from . import _calls, _native
from ._calls import Call
from ._native import decoded, encoded, library
from ._options import DeviceOptions, model_options
from ._results import Progress

if TYPE_CHECKING:
    from typing_extensions import Unpack


class StoredModel(NamedTuple):
    name: str
    description: str
    licence: str
    path: str | None
    """None unless it is installed."""
    size: int
    """Bytes on disk if it is installed, or else to download; 0 if unknown."""


def _add_entry(_call: Call, models: list[StoredModel], pointer: Any) -> None:
    entry = pointer[0]
    path = os.fsdecode(entry.path) if entry.path else None
    models.append(
        StoredModel(decoded(entry.name), decoded(entry.description), decoded(entry.licence), path, entry.bytes)
    )


_entry_callback = _native.EntryCallback(_calls.guarded(_add_entry))
_text_callback = _native.TextCallback(_calls.guarded(lambda _call, texts, text: texts.append(decoded(text))))


def _options(download_root: str | os.PathLike[str] | None) -> _native.StoreOptions:
    return _native.StoreOptions(store=encoded(download_root), log=_calls.log, progress=_calls.report)


def list_models(download_root: str | os.PathLike[str] | None = None) -> list[StoredModel]:
    """The models that have a short name, and then any others that are installed."""
    models: list[StoredModel] = []
    with Call():
        _native.check(library().harken_store_list(_options(download_root), _entry_callback, models))
    return models


def download_model(
    name: str,
    download_root: str | os.PathLike[str] | None = None,
    *,
    progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
) -> None:
    """Downloads a model without loading it, or resumes a download that was stopped."""
    with Call(progress, cancel):
        _native.check(library().harken_store_pull(encoded(name), _options(download_root)))


def remove_model(name: str, download_root: str | os.PathLike[str] | None = None) -> None:
    with Call():
        _native.check(library().harken_store_remove(encoded(name), _options(download_root)))


def diagnose(kind: Literal["txt", "json"] = "txt", **device: Unpack[DeviceOptions]) -> str:
    """The report of `harken doctor`. It also tells of a device that fails, rather than raising."""
    texts: list[str] = []
    with Call():
        status = library().harken_diagnose(model_options(**device), encoded(kind), _text_callback, texts)
        if not texts:
            _native.check(status)
    return texts[0]


def version() -> str:
    return decoded(library().harken_version())
