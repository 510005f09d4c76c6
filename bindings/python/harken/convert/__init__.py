"""`harken convert`: makes a GGUF file of a FunASR checkpoint, without PyTorch."""

import argparse
import sys
from pathlib import Path

from .errors import ConversionError

__all__ = ["ConversionError", "convert", "main"]

TYPES = ("q8", "f16", "f32")
_PACKAGES = ("numpy", "gguf", "yaml", "sentencepiece")


def convert(checkpoint: Path, output: Path, weight_type: str = "q8", *, overwrite: bool = False) -> None:
    """Writes `output` whole or not at all. `checkpoint` is a folder, or a file of weights in one."""
    if weight_type not in TYPES:
        raise ConversionError(f'there is no type "{weight_type}". Use one of: {", ".join(TYPES)}.')
    if output.is_dir():
        raise ConversionError(f'"{output}" is a folder. Name the GGUF file to write.')
    if output.exists() and not overwrite:
        raise ConversionError(f'"{output}" exists already. Name another file, or pass --overwrite.')
    try:
        from .folder import Folder
        from .layouts import layout_of
        from .torch_file import TorchFile
        from .writing import write_gguf

        folder = Folder(checkpoint)
        if output.exists() and output.samefile(folder.weights):
            raise ConversionError(f'"{output}" is the checkpoint itself. Name another file.')
        with TorchFile(folder.weights) as weights:
            write_gguf(output, layout_of(folder, weights.shapes()), weights, weight_type)
    except ModuleNotFoundError as error:
        if error.name not in _PACKAGES:
            raise
        remedy = "pip install numpy gguf PyYAML sentencepiece"
        raise ConversionError(f'converting needs the wheel\'s "convert" extra. Run: {remedy}') from error


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="harken convert",
        description="Make a GGUF file, for Harken and for FunASR's llama.cpp runtime, of an official or "
        "fine-tuned SenseVoiceSmall or Paraformer. No code from the checkpoint is run.",
    )
    parser.add_argument("checkpoint", type=Path, help="its folder, or a file such as model.pt.avg10 in that")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: FOLDER-TYPE.gguf, here")
    parser.add_argument("--type", choices=TYPES, default="q8", help="of the linear layers; default: q8")
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
    args = parser.parse_args(argv)
    folder = args.checkpoint if args.checkpoint.is_dir() else args.checkpoint.parent
    output = args.output or Path(f"{folder.resolve().name}-{args.type}.gguf")
    try:
        convert(args.checkpoint, output, args.type, overwrite=args.overwrite)
    except (ConversionError, OSError) as error:
        print(f"harken: error: {error}", file=sys.stderr)
        return 1
    print(f'harken: wrote "{output}" ({output.stat().st_size / 1e6:.0f} MB)', file=sys.stderr)
    return 0
