import os
from pathlib import Path

import numpy as np
import pytest
from agreement import LIMITS, check_stages, check_top_tokens

FULL = ()
SHALLOW = ("--layers", "6", "2")


@pytest.fixture(scope="module")
def official(harken, data, long_speech):
    """The official stages for a seeded model. They are saved, for a machine that lacks funasr."""
    folder = Path(os.environ.get("HARKEN_TEST_OFFICIAL", harken.scratch))

    def stages(recipe, language="auto", use_itn=True, fault=""):
        path = folder / ("_".join(["sensevoice", *recipe, language, str(use_itn), fault]) + ".npz")
        if not path.exists():
            from funasr_judge import Judge

            judge = Judge(harken.seed("sensevoice", *recipe), None if fault == "cmvn" else data / "sensevoice/am.mvn")
            for name, weight in judge.model.named_parameters():
                if fault == "tap" and name.endswith("fsmn_block.weight"):
                    weight.data[:, :, 0] = 0
            folder.mkdir(parents=True, exist_ok=True)
            np.savez(path, **judge.run(long_speech, language, use_itn))
        return dict(np.load(path))

    return stages


def check(ours, official, precision):
    # The features are compared as the encoder takes them, after the queries and times √512.
    check_stages(ours | {"features": ours["input"]}, official, LIMITS[precision])
    check_top_tokens(ours, official)


@pytest.mark.parametrize("precision", LIMITS)
@pytest.mark.parametrize(
    "recipe",
    [
        pytest.param(FULL, id="q8"),
        pytest.param(("--type", "f16"), id="f16"),
        pytest.param(("--type", "f32", *SHALLOW), id="f32-shallow"),
        pytest.param(("--activation-scale", "65536"), id="q8-past-f16"),
        pytest.param(("--type", "f16", "--activation-scale", "32768", *SHALLOW), id="f16-past-f16-shallow"),
        pytest.param(("--outlier-scale", "100"), id="q8-outliers"),
    ],
)
def test_agrees_with_funasr(harken, official, long_speech, recipe, precision):
    reference = official(recipe)
    if "--activation-scale" in recipe:
        assert np.abs(reference["layer0"]).max() > 65504
    check(harken.stages(harken.seed("sensevoice", *recipe), long_speech, precision), reference, precision)


@pytest.mark.parametrize("language", ["zh", "en", "yue", "ja", "ko"])
def test_queries_agree(harken, official, long_speech, language):
    ours = harken.stages(harken.seed("sensevoice", *SHALLOW), long_speech, "exact", language, "no-itn")
    check(ours, official(SHALLOW, language, use_itn=False), "exact")


@pytest.mark.parametrize("fault", ["cmvn", "tap"])
def test_a_step_left_out_is_noticed_even_at_the_fast_limit(harken, official, long_speech, fault):
    ours = harken.stages(harken.seed("sensevoice", *FULL), long_speech, "fast")
    faulty = official(FULL, fault=fault)
    with pytest.raises(AssertionError):
        check_stages(ours | {"features": faulty["features"], "layer0": faulty["layer0"]}, faulty, LIMITS["fast"])
