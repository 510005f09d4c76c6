"""Loading a model, and transcribing with it."""

from __future__ import annotations

import itertools
import os
import queue
import threading
import warnings
from collections.abc import Callable, Generator, Iterable
from ctypes import POINTER, c_void_p
from typing import TYPE_CHECKING, Any, Literal, overload

from . import _calls, _native
from ._audio import Array, AudioLike, open_audio
from ._calls import Call
from ._errors import GpuUnusedWarning, HarkenError
from ._live import Live
from ._native import Handle, decoded, encoded, library
from ._options import DeviceOptions, LiveOptions, TranscribeOptions, model_options, transcribe_options
from ._results import Device, LiveEvent, Progress, Segment, Transcript, read_transcript

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Enough to fill a GPU, and well within a process's limit on open files.
_MOST_OPEN_INPUTS = 256
_gpu_warning = threading.Lock()  # taken by whoever gives it


class Model:
    """A model on its device. Threads may share it, and their work is then batched."""

    def __init__(
        self,
        name: str | os.PathLike[str] = "auto",
        *,
        download_root: str | os.PathLike[str] | None = None,
        vad: str | os.PathLike[str] | bool = True,
        timestamps: bool = True,
        step_ms: int = 0,
        memory_mb: int = 0,
        progress: Callable[[Progress], object] | None = None,
        cancel: threading.Event | None = None,
        **device: Unpack[DeviceOptions],
    ) -> None:
        """Downloads what is missing, and loads it.

        Args:
            name: One of `list_models()`, OWNER/NAME on Hugging Face, a GGUF file or a Whisper folder.
                "auto" picks a model for each input by its language, and loads it then.
            download_root: The folder for downloads. By default HARKEN_HOME, or else the user's cache folder.
            vad: The file of the network that finds speech, or False to do without.
            timestamps: False for a Whisper that was fine-tuned without them.
            step_ms: About the most work in one batch; 0 means 100.
            memory_mb: About the most memory for batches, beside the weights; 0 means 1536.
            progress: Gets the progress of downloads.
            cancel: Stops a download once it is set. The next attempt resumes it.
        """
        options = model_options(**device)
        options.store = encoded(download_root)
        options.vad = None if vad is True else encoded(vad or "none")
        options.no_timestamps, options.step_ms, options.memory_mb = not timestamps, step_ms, memory_mb
        handle = Handle(library().harken_model_free)
        with Call(progress, cancel):
            _native.check(library().harken_model_load(encoded(name), options, handle.pointer))
        self._handle: Handle | None = handle
        self._process = os.getpid()
        self.name = os.fspath(name)
        used = self.device
        if used.gpu_unused and _gpu_warning.acquire(blocking=False):
            message = f"Harken runs on {used.name}, and not on the GPU: {used.reason}"
            warnings.warn(message, GpuUnusedWarning, stacklevel=2)

    def _open_handle(self) -> Handle:
        if (handle := self._handle) is None:
            raise ValueError("the model is closed")
        if os.getpid() != self._process:
            raise HarkenError("a model does not survive a fork. Load it in the child, or use threads.")
        return handle

    def close(self) -> None:
        """Stops the calls that are running. The model is freed once they have ended and its live streams are closed."""
        self._handle = None
        _calls.cancel_calls_of(self)

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"harken.Model({self.name!r})"

    @property
    def device(self) -> Device:
        """It changes if a card fails and the model moves on."""
        handle, pointer = self._open_handle(), POINTER(_native.ModelInfo)()
        _native.check(library().harken_model_describe(handle.pointer, pointer))
        info = pointer[0]
        card, kernels = (info.card, decoded(info.kernels)) if info.card >= 0 else (None, None)
        return Device(decoded(info.device), card, kernels, decoded(info.reason), bool(info.gpu_unused))

    def _prepare(self, options: Any) -> tuple[Call, _native.TranscribeOptions]:
        call = Call(options.pop("progress", None), options.pop("cancel", None), owner=self)
        return call, transcribe_options(**options)

    def _run(self, audio: AudioLike, call: Call, request: _native.TranscribeOptions) -> Transcript:
        result = Handle(library().harken_result_free)
        if call.on_segment:
            request.segment = _calls.deliver
        with call:
            model, opened = self._open_handle(), open_audio(audio)
            try:
                _native.check(library().harken_transcribe(model.pointer, opened.pointer, request, result.pointer))
            finally:
                opened.free()  # a traceback would keep the file open
        return read_transcript(result)

    def transcribe(
        self,
        audio: AudioLike,
        *,
        on_segment: Callable[[Segment], object] | None = None,
        **options: Unpack[TranscribeOptions],
    ) -> Transcript:
        """Transcribes a path, a file's bytes, a binary file object, or an array of samples at 16 kHz.

        Wrap it in `Audio` for another rate, a track or split channels. `on_segment` gets each segment once it is final.
        """
        call, request = self._prepare(options)
        call.on_segment = on_segment
        return self._run(audio, call, request)

    def stream(self, audio: AudioLike, **options: Unpack[TranscribeOptions]) -> Generator[Segment, None, None]:
        """Yields each segment once it is final. The work goes on in a thread, until the generator is closed."""
        call, request = self._prepare(options)
        items: queue.SimpleQueue[Segment | BaseException | None] = queue.SimpleQueue()
        call.on_segment = items.put

        def work() -> None:
            try:
                self._run(audio, call, request)
                items.put(None)
            except BaseException as error:
                items.put(error)

        worker = threading.Thread(target=work, name="harken", daemon=True)
        worker.start()
        try:
            while True:
                try:
                    item = items.get(timeout=0.1)  # on Windows, Ctrl+C does not end a wait
                except queue.Empty:
                    continue
                if item is None:
                    return
                if isinstance(item, BaseException):
                    raise item
                yield item
        finally:
            call.failure = GeneratorExit()
            if not call.is_reading and worker is not threading.current_thread():
                worker.join()

    @overload
    def transcribe_batch(
        self,
        audios: Iterable[AudioLike],
        *,
        return_exceptions: Literal[False] = False,
        **options: Unpack[TranscribeOptions],
    ) -> list[Transcript]: ...
    @overload
    def transcribe_batch(
        self, audios: Iterable[AudioLike], *, return_exceptions: bool, **options: Unpack[TranscribeOptions]
    ) -> list[Transcript | HarkenError]: ...
    def transcribe_batch(
        self, audios: Iterable[AudioLike], *, return_exceptions: bool = False, **options: Unpack[TranscribeOptions]
    ) -> list[Any]:
        """Transcribes any number of inputs in shared batches, and gives the results in their order.

        With `return_exceptions`, an input that fails has its error for a result, and the others go on.
        """
        if isinstance(audios, (str, bytes, os.PathLike)):
            raise TypeError("transcribe_batch takes a list of inputs. Give a single one to transcribe.")
        call, request = self._prepare(options)
        outcomes: list[Transcript | HarkenError] = []
        waiting = iter(audios)
        while group := list(itertools.islice(waiting, _MOST_OPEN_INPUTS)):
            with call:
                outcomes += self._run_group(group, request, return_exceptions)
        return outcomes

    def _run_group(
        self, audios: list[AudioLike], request: _native.TranscribeOptions, keeps_errors: bool
    ) -> list[Transcript | HarkenError]:
        model = self._open_handle()
        outcomes: dict[int, Transcript | HarkenError] = {}
        opened: dict[int, Handle] = {}
        try:
            for index, audio in enumerate(audios):
                try:
                    opened[index] = open_audio(audio)
                except HarkenError as error:
                    if not keeps_errors:
                        raise
                    outcomes[index] = error.with_traceback(None)
            inputs = (c_void_p * len(opened))(*(handle.pointer for handle in opened.values()))
            results = (c_void_p * len(opened))()
            status = library().harken_transcribe_batch(model.pointer, inputs, len(opened), request, results)
            first_error = _native.error_of(status) if status else None
            for (index, handle), pointer in zip(opened.items(), results, strict=True):
                if pointer:
                    result = Handle(library().harken_result_free)
                    result.pointer.value = pointer
                    outcomes[index] = read_transcript(result)
                elif own_status := library().harken_audio_status(handle.pointer):
                    outcomes[index] = _native.error_of(own_status)
        finally:
            for handle in opened.values():
                handle.free()
        # An input with no outcome of its own means that the call failed as a whole.
        if first_error and (not keeps_errors or len(outcomes) < len(audios)):
            raise first_error
        return [outcomes[index] for index in range(len(audios))]

    def live(self, **options: Unpack[LiveOptions]) -> Live:
        """Opens a stream to push sound into as it arrives."""
        return Live(self._open_handle, **options)

    def transcribe_live(
        self, chunks: Iterable[Array | bytes], **options: Unpack[LiveOptions]
    ) -> Generator[LiveEvent, None, None]:
        """Pushes each chunk into a live stream, and yields its events as they come."""
        most_backlog_seconds = 10
        with self.live(**options) as live:
            for chunk in chunks:
                live.push(chunk)
                yield from live.poll()
                while live.backlog > most_backlog_seconds:
                    yield from live.poll(0.02)
            live.finish()
            yield from live
