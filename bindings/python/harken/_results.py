"""What calls give back. Times are seconds on the input's own clock."""

from collections.abc import Sequence
from ctypes import c_char_p
from functools import cached_property
from typing import Literal, NamedTuple, overload

from . import _native
from ._native import decoded, library


class Word(NamedTuple):
    start: float
    end: float
    word: str
    """With its punctuation and any space before it, so that a segment's words join into its text."""
    probability: float


class Segment(NamedTuple):
    start: float
    end: float
    text: str
    words: tuple[Word, ...]
    language: str
    emotion: str
    """SenseVoice's, such as "neutral"; otherwise empty."""
    event: str
    """SenseVoice's, such as "speech" or "bgm"; otherwise empty."""
    channel: int
    """From 1 if the channels were split, or else 0."""


class Info(NamedTuple):
    text: str
    language: str
    """The one that is spoken longest."""
    duration: float
    model: str
    """The one that ran. It is empty if "auto" found no speech to choose one by."""
    device: str


class Device(NamedTuple):
    """Where a model runs, and why."""

    name: str
    card: int | None
    """Its CUDA number, or None for the CPU."""
    kernels: str | None
    """ "cuda12" or "cuda13", or None for the CPU."""
    reason: str
    gpu_unused: bool


class Progress(NamedTuple):
    activity: Literal["downloading", "transcribing"]
    subject: str
    done: float
    """Bytes of a download, or seconds of audio."""
    total: float | None


class LiveEvent(NamedTuple):
    """Each utterance is "started", has "partial" texts that replace each other, is "stopped", and then is "final"."""

    kind: Literal["started", "partial", "stopped", "final"]
    utterance: int
    segment: Segment
    added_text: str
    """What a final event adds to the text so far, with any space before it."""


def read_segment(segment: _native.Segment) -> Segment:
    words = (pointer[0] for pointer in segment.words[: segment.word_count])
    return Segment(
        segment.start_seconds,
        segment.end_seconds,
        decoded(segment.text),
        tuple(
            Word(w.start_seconds, w.end_seconds, " " * w.space_before + decoded(w.text), w.probability) for w in words
        ),
        decoded(segment.language),
        decoded(segment.emotion),
        decoded(segment.event),
        segment.channel,
    )


class Segments(Sequence[Segment]):
    """They become Python objects when first used, which a caller who wants only the text never pays for."""

    def __init__(self, result: _native.Handle, count: int) -> None:
        self.result, self._count = result, count

    @cached_property
    def _all(self) -> list[Segment]:
        return [read_segment(library().harken_result_segment(self.result.pointer, i)[0]) for i in range(self._count)]

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Segment: ...
    @overload
    def __getitem__(self, index: slice) -> list[Segment]: ...
    def __getitem__(self, index: int | slice) -> Segment | list[Segment]:
        return self._all[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._all == list(other)

    def __repr__(self) -> str:
        return repr(self._all)

    def __reduce__(self) -> tuple[type, tuple[list[Segment]]]:
        return list, (self._all,)


class Transcript(NamedTuple):
    """It unpacks, as in `segments, info = model.transcribe(audio)`."""

    segments: Sequence[Segment]
    info: Info

    @property
    def text(self) -> str:
        return self.info.text

    def format(
        self,
        kind: Literal["txt", "json", "srt", "vtt", "tsv"],
        *,
        max_lines: int = 0,
        line_length: int = 0,
        cjk_line_length: int = 0,
        max_seconds: float = 0,
    ) -> str:
        """As the command writes it. The limits are a subtitle's, and 0 means 2 lines of 42 or 18, for 7 s."""
        if not isinstance(self.segments, Segments):
            raise ValueError("a transcript that was copied or pickled cannot be formatted. Format it first.")
        limits = _native.CueOptions(
            max_lines=max_lines, line_length=line_length, cjk_line_length=cjk_line_length, max_seconds=max_seconds
        )
        text, result = c_char_p(), self.segments.result.pointer
        _native.check(library().harken_result_format_cues(result, _native.encoded(kind), limits, text))
        return decoded(text.value or b"")


def read_transcript(result: _native.Handle) -> Transcript:
    whole = library().harken_result_transcript(result.pointer)[0]
    text, language = decoded(whole.text), decoded(whole.language)
    info = Info(text, language, whole.duration_seconds, decoded(whole.model), decoded(whole.device))
    return Transcript(Segments(result, whole.segment_count), info)
