"""Descriptions for the emulated driver, what the clip says, and where the inputs are."""

import os
from pathlib import Path

import pytest

TEXT = "Please open the kitchen window.\n"
RTX_5060_TI = {
    "name": "NVIDIA GeForce RTX 5060 Ti",
    "capability": 120,
    "multiprocessors": 36,
    "shared_kb": 99,
    "memory_mb": 16384,
}


def card(**changes):
    return RTX_5060_TI | changes


def machine(*cards, version=13030, **settings):
    return {"version": version, "cards": list(cards), **settings}


def named(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()
