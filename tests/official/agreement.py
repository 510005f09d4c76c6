"""What it means to agree with the official code."""

import numpy as np

LIMITS = {"exact": 1e-4, "fast": 3e-2}


def relative_error(ours, official):
    """Relative L2 error. A GPU's rows of padding, past the official ones, are left out."""
    ours = ours[: len(official)].astype(np.float64)
    return float(np.linalg.norm(ours - official) / np.linalg.norm(official.astype(np.float64)))


def check_stages(ours, official, limit):
    errors = {name: relative_error(ours[name], official[name]) for name in ("features", "layer0", "encoder")}
    print(" ".join(f"{name} {error:.1e}" for name, error in errors.items()), end=" ")
    assert errors["features"] <= LIMITS["exact"], errors
    assert errors["layer0"] <= limit, errors
    assert errors["encoder"] <= limit, errors


def check_ids(our_ids, official_ids, official_margins, logit_error):
    """Ids must match wherever the official top two logits differ by more than the logit error."""
    clear = official_margins > logit_error
    distinct = len(set(official_ids[clear]))
    print(f"logit error {logit_error:.1e}, {clear.sum()} of {len(clear)} rows clear, {distinct} ids", end=" ")
    assert np.array_equal(our_ids[clear], official_ids[clear])
    assert 2 * clear.sum() >= len(clear)
    assert distinct >= 20


def check_top_tokens(ours, official):
    top = ours["top_tokens"][: len(official["ids"])]
    our_ids, our_logits = top[:, :8].view(np.int32), top[:, 8:16]
    matches = our_ids[:, :, None] == official["ids"][:, None, :]
    assert matches.any(2).all()
    logit_error = np.abs(our_logits - (matches * official["logits"][:, None, :]).sum(2)).max()
    margins = official["logits"][:, 0] - official["logits"][:, 1]
    check_ids(our_ids[:, 0], official["ids"][:, 0], margins, logit_error)
