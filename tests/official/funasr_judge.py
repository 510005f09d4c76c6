"""The funasr package's SenseVoiceSmall, with the weights of a GGUF file."""

import gguf
import numpy as np
import torch
from funasr.frontends.wav_frontend import WavFrontend
from funasr.models.sense_voice.model import SenseVoiceSmall


class Pieces:
    """Stands in for the tokenizer, which a GGUF file holds only as a list."""

    def __init__(self, pieces):
        self.pieces = pieces

    def decode(self, ids):
        return "".join(self.pieces[i] for i in ids if i > 2).replace("▁", " ")


class Judge:
    def __init__(self, path, cmvn):
        reader = gguf.GGUFReader(path)
        setting = {key[3:]: field.contents() for key, field in reader.fields.items() if key.startswith("sv.")}
        weights = {}
        for tensor in reader.tensors:
            values = np.array(gguf.dequantize(tensor.data, tensor.tensor_type), np.float32)
            if tensor.name.endswith("fsmn_block.weight"):
                values = values.T[:, None, :]
            if not tensor.name.startswith("cmvn."):
                weights[tensor.name] = torch.from_numpy(values)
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

    @torch.no_grad()
    def run(self, samples, language="auto", use_itn=True):
        stages = {}

        def keep(name, pick):
            return lambda _module, inputs, output: stages.update({name: pick(inputs, output)[0].numpy().copy()})

        encoder = self.model.encoder
        hooks = [
            encoder.embed.register_forward_hook(keep("features", lambda inputs, _: inputs[0])),
            encoder.encoders0[0].register_forward_hook(keep("layer0", lambda _, output: output[0])),
            encoder.register_forward_hook(keep("encoder", lambda _, output: output[0])),
            self.model.ctc.ctc_lo.register_forward_hook(keep("logits", lambda _, output: output)),
        ]
        options = {"device": "cpu", "language": language, "use_itn": use_itn}
        results, _ = self.model.inference(
            [torch.from_numpy(samples)], tokenizer=self.pieces, frontend=self.frontend, **options
        )
        for hook in hooks:
            hook.remove()
        top = torch.from_numpy(stages.pop("logits")).topk(64)
        return stages | {"ids": top.indices.numpy(), "logits": top.values.numpy(), "text": results[0]["text"]}
