import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from agreement import LIMITS, check_stages, check_top_tokens, relative_error
from conftest import Harken

Stages = dict[str, Any]
FULL = ()
SHALLOW = ("--layers", "6", "3")


@pytest.fixture(scope="module")
def official(harken: Harken, data: Path, long_speech: np.ndarray) -> Callable[..., Stages]:
    """The official stages for a seeded model. They are saved, for a machine that lacks funasr."""
    folder = Path(os.environ.get("HARKEN_TEST_OFFICIAL", harken.scratch))

    def stages(recipe: tuple[str, ...], fault: str = "") -> Stages:
        path = folder / ("_".join(["paraformer", *recipe, fault]) + ".npz")
        if not path.exists():
            from funasr_judge import ParaformerJudge

            judge = ParaformerJudge(harken.seed("paraformer", *recipe), data / "paraformer/am.mvn")
            if fault == "residual":  # as FunASR's llama.cpp runtime has it
                judge.model.predictor.cif_conv1d.register_forward_hook(lambda _, given, u: u + given[0][:, :, 1:-1])
            for layer in judge.model.decoder.decoders if fault == "tap" else []:
                layer.self_attn.fsmn_block.weight.data[:, :, 0] = 0
            folder.mkdir(parents=True, exist_ok=True)
            np.savez(path, **judge.run(long_speech))
        return dict(np.load(path))

    return stages


def later_errors(ours: Stages, official: Stages) -> dict[str, float]:
    """The predictor is compared before its sigmoid and its seeded bias of -1, which would hide an error."""
    errors = {"predictor": relative_error(ours["alpha_logits"] + 1, official["alpha_logits"] + 1)}
    return errors | {name: relative_error(ours[name], official[name]) for name in ("embeddings", "decoder")}


def check(ours: Stages, official: Stages, precision: str) -> None:
    limit = LIMITS[precision]
    # The official encoder's own input is seen after it is multiplied by √512.
    check_stages(ours | {"features": ours["input"]}, official, limit)
    errors = later_errors(ours, official)
    print(" ".join(f"{name} {error:.1e}" for name, error in errors.items()), end=" ")
    assert max(errors.values()) <= limit, errors
    check_top_tokens(ours, official)
    if precision == "exact":
        # The official code loses a last word that is unfinished.
        assert official["text"] in (ours["text"], ours["text"].rpartition(" ")[0])


@pytest.mark.parametrize("precision", LIMITS)
@pytest.mark.parametrize(
    "recipe",
    [
        pytest.param(FULL, id="q8"),
        pytest.param(("--type", "f16", *SHALLOW), id="f16-shallow"),
        pytest.param(("--type", "f32", *SHALLOW), id="f32-shallow"),
        pytest.param(("--activation-scale", "65536", *SHALLOW), id="q8-past-f16-shallow"),
        pytest.param(("--activation-scale", "0.001", "--type", "f32", *SHALLOW), id="below-a-usual-epsilon-shallow"),
        pytest.param(("--outlier-scale", "100", *SHALLOW), id="q8-outliers-shallow"),
    ],
)
def test_agrees_with_funasr(
    harken: Harken, official: Callable[..., Stages], long_speech: np.ndarray, recipe: tuple[str, ...], precision: str
) -> None:
    check(harken.stages(harken.seed("paraformer", *recipe), long_speech, precision), official(recipe), precision)


@pytest.mark.parametrize(("fault", "stage"), [("residual", "predictor"), ("tap", "decoder")])
def test_a_departure_is_noticed_even_at_the_fast_limit(
    harken: Harken, official: Callable[..., Stages], long_speech: np.ndarray, fault: str, stage: str
) -> None:
    ours = harken.stages(harken.seed("paraformer", *FULL), long_speech, "fast")
    assert later_errors(ours, official(FULL, fault))[stage] > LIMITS["fast"]
