"""The funasr package's SenseVoiceSmall and Paraformer, with the weights of a GGUF file."""

# ruff: noqa: E402
import gguf
import numpy as np
import torch

# funasr's predictor marks its helpers for export with this, which PyTorch has since dropped.
torch.jit.script = lambda function: function

from funasr.frontends.wav_frontend import WavFrontend
from funasr.models.paraformer.model import Paraformer
from funasr.models.sense_voice.model import SenseVoiceSmall


class Pieces:
    """Stands in for the tokenizer, which a GGUF file holds only as a list."""

    def __init__(self, pieces):
        self.pieces = pieces

    def decode(self, ids):
        return "".join(self.pieces[i] for i in ids if i > 2).replace("▁", " ")

    def ids2tokens(self, ids):
        return [self.pieces[i] for i in ids]

    def tokens2text(self, tokens):
        return "".join(tokens)


def read_gguf(path):
    """The settings without their family's prefix, and the weights as a checkpoint has them."""
    reader = gguf.GGUFReader(path)
    setting = {key[3:]: field.contents() for key, field in reader.fields.items() if key.startswith(("sv.", "pf."))}
    weights = {}
    for tensor in reader.tensors:
        values = np.array(gguf.dequantize(tensor.data, tensor.tensor_type), np.float32)
        if tensor.name.endswith("fsmn_block.weight"):
            values = values.T[:, None, :]
        if not tensor.name.startswith("cmvn."):
            weights[tensor.name] = torch.from_numpy(values)
    return setting, weights


@torch.no_grad()
def infer(judge, samples, stages, head, **options):
    """`stages` gives each one's module, and what to keep of its inputs and output."""
    kept = {}

    def keep(name, pick):
        return lambda _module, inputs, output: kept.update({name: pick(inputs, output)[0].numpy().copy()})

    encoder = judge.model.encoder
    stages = stages | {
        "features": (encoder.embed, lambda inputs, _: inputs[0]),
        "layer0": (encoder.encoders0[0], lambda _, output: output[0]),
        "encoder": (encoder, lambda _, output: output[0]),
        "logits": (head, lambda _, output: output),
    }
    hooks = [module.register_forward_hook(keep(name, pick)) for name, (module, pick) in stages.items()]
    results, _ = judge.model.inference(
        [torch.from_numpy(samples)], tokenizer=judge.pieces, frontend=judge.frontend, device="cpu", **options
    )
    for hook in hooks:
        hook.remove()
    top = torch.from_numpy(kept.pop("logits")).topk(64)
    return kept | {"ids": top.indices.numpy(), "logits": top.values.numpy(), "text": results[0]["text"]}


class Judge:
    def __init__(self, path, cmvn):
        setting, weights = read_gguf(path)
        encoder = {key: setting[key] for key in ("output_size", "attention_heads", "num_blocks", "tp_blocks")}
        with torch.device("meta"):
            self.model = SenseVoiceSmall(
                encoder="SenseVoiceEncoderSmall",
                encoder_conf=encoder | {"linear_units": 4 * setting["output_size"], "kernel_size": 11},
                input_size=560,
                vocab_size=setting["vocab_size"],
            ).eval()
        self.model.load_state_dict(weights, assign=True)
        self.pieces = Pieces(setting["vocab"])
        self.frontend = WavFrontend(cmvn_file=cmvn and str(cmvn), lfr_m=7, lfr_n=6, dither=0.0)

    def run(self, samples, language="auto", use_itn=True):
        return infer(self, samples, {}, self.model.ctc.ctc_lo, language=language, use_itn=use_itn)


class ParaformerJudge:
    def __init__(self, path, cmvn):
        setting, weights = read_gguf(path)
        width = setting["enc.output_size"]
        layer = {"attention_heads": setting["enc.attention_heads"], "linear_units": 4 * width, "kernel_size": 11}
        depth = setting["dec.num_blocks"]
        with torch.device("meta"):
            self.model = Paraformer(
                encoder="SANMEncoder",
                encoder_conf=layer
                | {"output_size": width, "num_blocks": setting["enc.num_blocks"], "input_layer": "pe"},
                predictor="CifPredictorV2",
                predictor_conf={"idim": width, "l_order": 1, "r_order": 1, "tail_threshold": 0.45},
                decoder="ParaformerSANMDecoder",
                decoder_conf=layer | {"num_blocks": depth, "att_layer_num": depth},
                input_size=560,
                vocab_size=setting["vocab_size"],
                ctc_weight=0.0,
            ).eval()
        only_for_training = {"decoder.embed.0.weight": torch.zeros(setting["vocab_size"], width)}
        self.model.load_state_dict(weights | only_for_training, assign=True)
        self.pieces = Pieces(setting["vocab"])
        self.frontend = WavFrontend(cmvn_file=cmvn and str(cmvn), lfr_m=7, lfr_n=6, dither=0.0)

    def run(self, samples):
        predictor, decoder = self.model.predictor, self.model.decoder
        stages = {
            "alpha_logits": (predictor.cif_output, lambda _, output: output),
            "embeddings": (predictor, lambda _, output: output[0]),
            "decoder": (decoder.decoders[-1], lambda _, output: output[0]),
        }
        return infer(self, samples, stages, decoder.output_layer, key=["clip"])
