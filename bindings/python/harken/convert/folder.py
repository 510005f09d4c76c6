"""What a checkpoint's folder holds beside the weights: settings, normalisation constants, vocabulary."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
import yaml
from numpy.typing import NDArray

from .errors import ConversionError

FEATURES = 560


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConversionError(f'"{path}" is not UTF-8 text. Save it as that.') from error


class Folder:
    def __init__(self, checkpoint: Path) -> None:
        self.weights = checkpoint / "model.pt" if checkpoint.is_dir() else checkpoint
        self.path = self.weights.parent
        self.config_file = self.path / "config.yaml"
        for path in (self.weights, self.config_file):
            if not path.is_file():
                raise ConversionError(f'there is no file "{path}". Name a folder with model.pt and config.yaml.')
        try:
            self._config = yaml.safe_load(_read_text(self.config_file))
        except yaml.YAMLError as error:
            raise ConversionError(f'"{self.config_file}" is not plain YAML: {error}') from error

    def setting(self, name: str, default: Any = None) -> Any:
        """`name` has dots between its levels."""
        value = self._config
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return default if value is None else value

    def _locate(self, patterns: tuple[str, ...], setting: str) -> Path:
        """Fine-tuning copies none of these files, but notes in config.yaml where the base model has them."""
        noted = self.setting(setting)
        named = [self.path / noted] if isinstance(noted, str) else []
        for path in (*named, *(path for pattern in patterns for path in sorted(self.path.glob(pattern)))):
            if path.is_file():
                return path
        raise ConversionError(f'"{self.path}" has no {patterns[0]}. Copy that there from the base model\'s folder.')

    def cmvn(self) -> dict[str, NDArray[np.float32]]:
        """The file has three lists, and the first, which FunASR's own exporter mistook, is neither."""
        path = self._locate(("am.mvn",), "frontend_conf.cmvn_file")
        text = _read_text(path)
        vectors = {}
        for name, tag in (("cmvn.shift", "<AddShift>"), ("cmvn.scale", "<Rescale>")):
            found = re.search(tag + r"[^\[]*\[([^\]]*)\]", text)
            try:
                vectors[name] = np.array(found[1].split() if found else [], np.float32)
            except ValueError:
                vectors[name] = np.zeros(0, np.float32)
            if vectors[name].size != FEATURES or not np.isfinite(vectors[name]).all():
                raise ConversionError(f'"{path}" lacks {FEATURES} numbers after {tag}. Copy the base model\'s.')
        if (vectors["cmvn.scale"] <= 0).any():
            raise ConversionError(f'"{path}" has a scale that is not positive. Copy the base model\'s.')
        return vectors

    def sentence_pieces(self) -> list[str]:
        path = self._locate(("*.bpe.model",), "tokenizer_conf.bpemodel")
        try:
            model = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())
            return [model.id_to_piece(index) for index in range(model.get_piece_size())]
        except RuntimeError as error:
            raise ConversionError(f'"{path}" is no SentencePiece model. Copy the base model\'s.') from error

    def token_list(self) -> list[str]:
        tokens = self.setting("tokenizer_conf.token_list", self.setting("token_list"))
        path = self.config_file
        if not isinstance(tokens, list):
            path = self._locate(("tokens.json", "tokens.txt"), "tokenizer_conf.token_list")
            text = _read_text(path)
            try:
                tokens = json.loads(text) if path.suffix == ".json" else text.split()
            except ValueError:
                tokens = None
        if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
            raise ConversionError(f'"{path}" does not list the tokens as text. Copy the base model\'s.')
        return tokens
