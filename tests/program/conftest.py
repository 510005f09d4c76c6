"""These need HARKEN_TEST_DATA and the models that docs/testing.md describes."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def harken() -> Path:
    return Path(os.environ.get("HARKEN_TEST_PROGRAMS", Path(__file__).parents[2] / "build/bin"), "harken")


@pytest.fixture(scope="session")
def data() -> Path:
    return Path(os.environ["HARKEN_TEST_DATA"])
