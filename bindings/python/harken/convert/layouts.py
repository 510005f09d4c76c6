"""The settings and tensors of FunASR's published GGUF files, and whether a checkpoint fits them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .errors import ConversionError
from .folder import FEATURES, Folder

Shape = tuple[int, ...]
Setting = int | float | list[int] | list[str]

# A GGUF file cannot say otherwise.
_FRONT_END = {"fs": 16000, "window": "hamming", "n_mels": 80, "frame_length": 25, "frame_shift": 10}
_FIXED = {f"frontend_conf.{key}": value for key, value in (_FRONT_END | {"lfr_m": 7, "lfr_n": 6}).items()} | {
    "encoder_conf.input_layer": "pe",
    "encoder_conf.normalize_before": True,
    "encoder_conf.sanm_shfit": 0,
    "decoder_conf.sanm_shfit": 0,
    "predictor_conf.l_order": 1,
    "predictor_conf.r_order": 1,
    "predictor_conf.threshold": 1,
    "predictor_conf.smooth_factor": 1,
    "predictor_conf.noise_threshold": 0,
}
_WHAT_WORKS = "Only SenseVoiceSmall, the plain Paraformer (funasr/paraformer-zh) and their fine-tunes convert."


@dataclass
class Layout:
    architecture: str
    cmvn: dict[str, NDArray[np.float32]]
    settings: dict[str, Setting] = field(default_factory=dict)
    shapes: dict[str, Shape] = field(default_factory=dict)  # as PyTorch has them
    linears: set[str] = field(default_factory=set)  # the tensors that take the chosen type

    def add_norm(self, name: str, width: int) -> None:
        self.shapes |= {f"{name}.weight": (width,), f"{name}.bias": (width,)}

    def add_linear(self, name: str, outputs: int, inputs: int, has_bias: bool = True) -> None:
        self.shapes[f"{name}.weight"] = (outputs, inputs)
        self.linears.add(f"{name}.weight")
        if has_bias:
            self.shapes[f"{name}.bias"] = (outputs,)


def _count(folder: Folder, name: str, least: int = 1, most: int = 16384) -> int:
    value = folder.setting(name)
    if type(value) is not int or not least <= value <= most:
        raise ConversionError(f'"{folder.config_file}" must give {name} as a number from {least} to {most}.')
    return value


def _add_encoder(layout: Layout, folder: Folder, keys: str, more_layers: int = 0) -> int:
    """Returns its width."""
    names = ("output_size", "attention_heads", "num_blocks", "kernel_size", "linear_units")
    width, heads, depth, taps, hidden = (_count(folder, f"encoder_conf.{name}") for name in names)
    layout.settings |= dict(zip((keys + name for name in names), (width, heads, depth, taps), strict=False))
    stacks = {"encoders0": 1, "encoders": depth - 1, "tp_encoders": more_layers}
    for layer in (f"encoder.{stack}.{index}" for stack, count in stacks.items() for index in range(count)):
        inputs = FEATURES if "encoders0" in layer else width
        layout.add_norm(f"{layer}.norm1", inputs)
        layout.add_linear(f"{layer}.self_attn.linear_q_k_v", 3 * width, inputs)
        layout.shapes[f"{layer}.self_attn.fsmn_block.weight"] = (width, 1, taps)
        layout.add_linear(f"{layer}.self_attn.linear_out", width, width)
        layout.add_norm(f"{layer}.norm2", width)
        layout.add_linear(f"{layer}.feed_forward.w_1", hidden, width)
        layout.add_linear(f"{layer}.feed_forward.w_2", width, hidden)
    layout.add_norm("encoder.after_norm", width)
    return width


def _sensevoice(folder: Folder) -> Layout:
    layout = Layout("sensevoice-small", folder.cmvn())
    pieces = folder.sentence_pieces()
    more_layers = _count(folder, "encoder_conf.tp_blocks", least=0)
    width = _add_encoder(layout, folder, "sv.", more_layers)
    layout.add_norm("encoder.tp_norm", width)
    layout.add_linear("ctc.ctc_lo", len(pieces), width)
    layout.shapes["embed.weight"] = (16, FEATURES)  # always f32, since FunASR's runtime misreads it in f16
    layout.settings |= {
        "sv.input_size": FEATURES,
        "sv.tp_blocks": more_layers,
        "sv.vocab_size": len(pieces),
        "sv.blank_id": 0,
        "sv.query_tokens": [0, 1, 2, 14],  # any language, with punctuation
        "sv.vocab": pieces,
    }
    return layout


def _paraformer(folder: Folder) -> Layout:
    predictor = str(folder.setting("predictor"))
    if predictor.lower().replace("_", "") != "cifpredictorv2":
        raise ConversionError(f'the checkpoint\'s predictor is "{predictor}", not CifPredictorV2. {_WHAT_WORKS}')
    tail = folder.setting("predictor_conf.tail_threshold", 0.0)
    if not isinstance(tail, int | float) or not 0 <= tail <= 1:
        raise ConversionError(f'"{folder.config_file}" must give tail_threshold as a number from 0 to 1.')

    layout = Layout("paraformer", folder.cmvn())
    tokens = folder.token_list()
    width = _add_encoder(layout, folder, "pf.enc.")
    layout.shapes |= {
        "predictor.cif_conv1d.weight": (width, width, 3),
        "predictor.cif_conv1d.bias": (width,),
        "predictor.cif_output.weight": (1, width),
        "predictor.cif_output.bias": (1,),
    }
    names = ("num_blocks", "attention_heads", "kernel_size", "linear_units")
    depth, heads, taps, hidden = (_count(folder, f"decoder_conf.{name}") for name in names)
    layers = [f"decoder.decoders.{index}" for index in range(depth)]
    for layer in (*layers, "decoder.decoders3.0"):
        layout.add_norm(f"{layer}.norm1", width)
        layout.add_linear(f"{layer}.feed_forward.w_1", hidden, width)
        layout.add_norm(f"{layer}.feed_forward.norm", hidden)
        layout.add_linear(f"{layer}.feed_forward.w_2", width, hidden, has_bias=False)
    for layer in layers:
        layout.add_norm(f"{layer}.norm2", width)
        layout.shapes[f"{layer}.self_attn.fsmn_block.weight"] = (width, 1, taps)
        layout.add_norm(f"{layer}.norm3", width)
        layout.add_linear(f"{layer}.src_attn.linear_q", width, width)
        layout.add_linear(f"{layer}.src_attn.linear_k_v", 2 * width, width)
        layout.add_linear(f"{layer}.src_attn.linear_out", width, width)
    layout.add_norm("decoder.after_norm", width)
    layout.add_linear("decoder.output_layer", len(tokens), width)
    layout.settings |= {
        "pf.dec.num_blocks": depth,
        "pf.dec.att_layer_num": depth,
        "pf.dec.decoders3": 1,
        "pf.dec.attention_heads": heads,
        "pf.dec.kernel_size": taps,
        "pf.vocab_size": len(tokens),
        "pf.vocab": tokens,
        "pf.predictor.tail_threshold": float(tail),
        "pf.predictor.threshold": 1.0,
    }
    return layout


def layout_of(folder: Folder, shapes: Mapping[str, Shape]) -> Layout:
    """Refuses a checkpoint that the file would not compute faithfully."""
    model = str(folder.setting("model"))
    describe = {"sensevoicesmall": _sensevoice, "paraformer": _paraformer}.get(model.lower())
    if describe is None:
        raise ConversionError(f'"{folder.config_file}" describes a "{model}" model. {_WHAT_WORKS}')
    for name, usual in _FIXED.items():
        if (value := folder.setting(name, usual)) != usual:
            raise ConversionError(f'"{folder.config_file}" sets {name} to {value}, not {usual}. {_WHAT_WORKS}')
    layout = describe(folder)

    for name, shape in layout.shapes.items():
        if shapes.get(name) != shape:
            found = f"has the shape {list(shapes[name])}" if name in shapes else "is missing"
            raise ConversionError(
                f'tensor "{name}" {found}, where config.yaml and the vocabulary call for {list(shape)}. '
                "Use the files that the checkpoint was trained with."
            )
    only_for_training = ("decoder.embed.", "ctc.")
    for name in shapes:
        if name not in layout.shapes and not name.startswith(only_for_training):
            remedy = "Merge the adapter into the weights first." if "lora" in name else _WHAT_WORKS
            raise ConversionError(f'tensor "{name}" has no place in a GGUF file. {remedy}')
    return layout
