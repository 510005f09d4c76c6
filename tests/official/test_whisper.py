from types import SimpleNamespace

import numpy as np
import pytest
import torch
from agreement import LIMITS, check_ids, check_stages, relative_error
from conftest import path_from_environment, read_wave
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration
from transformers.generation.logits_process import WhisperTimeStampLogitsProcessor

TIME_TOKENS = 1501


@torch.no_grad()
def official_stages(folder, samples, our_tokens):
    """The official code reads our tokens, so that one near tie does not part the two for good."""
    model = WhisperForConditionalGeneration.from_pretrained(folder, dtype=torch.float32).eval()
    config = model.config
    extractor = WhisperFeatureExtractor(feature_size=config.num_mel_bins)
    features = extractor(samples, sampling_rate=16000, return_tensors="pt").input_features
    start, first_time = config.decoder_start_token_id, config.vocab_size - TIME_TOKENS
    prompt = [start] if config.vocab_size == 51864 else [start, start + 1, first_time - 5]
    ids = torch.tensor([prompt + list(our_tokens[:-1])])
    layers = []
    model.model.encoder.layers[0].register_forward_hook(lambda _module, _inputs, output: layers.append(output))
    output = model(features, decoder_input_ids=ids)
    logits = output.logits[0, len(prompt) - 1 :]

    allowed = logits.clone()
    allowed[:, config.suppress_tokens + [start, *range(first_time - 6, first_time)]] = -np.inf
    allowed[0, config.begin_suppress_tokens] = -np.inf
    if hasattr(config, "harken_tokens_per_second"):
        allowed[:, start - 1] = -np.inf
    settings = SimpleNamespace(
        no_timestamps_token_id=first_time - 1, eos_token_id=start - 1, max_initial_timestamp_index=50
    )
    rules = WhisperTimeStampLogitsProcessor(settings, begin_index=len(prompt))
    top = torch.cat([rules(ids[:, : len(prompt) + i], row[None]) for i, row in enumerate(allowed)]).topk(2)
    return {
        "features": features[0].T.numpy(),
        "layer0": layers[0][0].reshape(-1, config.d_model).numpy(),
        "encoder": output.encoder_last_hidden_state[0].numpy(),
        "logits": logits.numpy(),
        "ids": top.indices[:, 0].numpy(),
        "margins": (top.values[:, 0] - top.values[:, 1]).numpy(),
    }


def run(harken, folder, samples, precision):
    ours = harken.stages(folder, samples, precision, "en")
    tokens = ours["rows"].view(np.int32)[:, 6]
    return ours, tokens, official_stages(folder, samples, tokens)


def check(ours, tokens, official, limit):
    check_stages(ours, official, limit)
    check_ids(tokens, official["ids"], official["margins"], np.abs(ours["logits"] - official["logits"]).max())


@pytest.mark.parametrize("precision", LIMITS)
@pytest.mark.parametrize(
    "recipe",
    [
        pytest.param(("whisper-large-v3-turbo", "--layers", "2", "2", "--shards", "3"), id="turbo-sharded-f16"),
        pytest.param(("whisper-tiny.en", "--layers", "2", "2", "--type", "bf16"), id="english-bf16"),
    ],
)
def test_seeded_whisper_agrees_with_transformers(harken, speech, recipe, precision):
    whole_window = np.resize(speech, 480000)
    check(*run(harken, harken.seed(*recipe), whole_window, precision), LIMITS[precision])


@pytest.fixture(scope="module")
def tiny():
    return path_from_environment("HARKEN_TEST_WHISPER_TINY")


def test_real_tiny_agrees_with_transformers(harken, tiny, data):
    check(*run(harken, tiny, read_wave(data / "speech/librivox-0870.wav"), "exact"), LIMITS["exact"])


def test_real_tiny_in_integers_writes_the_same_words(harken, tiny, speech):
    ours, _, official = run(harken, tiny, speech, "fast")
    print(f"encoder {relative_error(ours['encoder'], official['encoder']):.1e}", end=" ")
    words = "and so my fellow americans ask not what your country can do for you ask what you can do for your country"
    assert "".join(c for c in ours["text"].lower() if c not in ",.") == words
