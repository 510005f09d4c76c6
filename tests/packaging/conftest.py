"""These tests look at the archives in dist/. docs/releasing.md lists the variables that they read."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import pytest
import trustme
from contents import Unpacked, find_version
from local_hub import LocalHub
from promises import PLATFORMS
from running import Case, Machine, machines

ROOT = Path(__file__).resolve().parents[2]


def setting(name: str) -> str:
    return os.environ.get(name) or pytest.skip(f"{name} is not set")


@pytest.fixture(scope="session")
def case() -> Case:
    model, clip = (Path(setting(f"HARKEN_TEST_{name}")).resolve() for name in ("MODEL", "CLIP"))
    return Case(str(model), clip, setting("HARKEN_TEST_TEXT"))


@pytest.fixture(scope="session")
def vad() -> Path:
    return Path(setting("HARKEN_TEST_VAD")).resolve()


@pytest.fixture(scope="session")
def dist() -> Path:
    return Path(os.environ.get("HARKEN_TEST_DIST", ROOT / "dist")).resolve()


@pytest.fixture(scope="session")
def unpack(dist: Path, tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Unpacked]:
    """Each archive is unpacked once, so a test that changes one must copy it."""

    @cache
    def unpacked(name: str) -> Unpacked:
        platform, version = PLATFORMS[name], find_version(dist)
        if sys.platform == "win32" and not platform.is_windows:
            pytest.skip("this is not Linux")
        if not (dist / platform.archive(version)).exists():
            pytest.skip(f"there is no archive for {name}")
        return Unpacked.of(dist, platform, version, tmp_path_factory.mktemp(name) / "解压 到")

    return unpacked


@pytest.fixture
def harken(unpack: Callable[[str], Unpacked], platform: str) -> Machine:
    """The program of the archive that the test's `platform` names."""
    return machines(unpack(platform))[0]


@pytest.fixture(autouse=True)
def isolated(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for name in list(os.environ):
        if name.upper().startswith(("HF_", "SSL_CERT_")) or name.upper().endswith(("_CA_BUNDLE", "_PROXY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HARKEN_HOME", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def authority(tmp_path: Path) -> trustme.CA:
    """One that no system trusts. Its certificate is in authority.pem."""
    # Wine finds about one ECDSA signature in fifty invalid.
    made = trustme.CA(key_type=trustme.KeyType.RSA)
    made.cert_pem.write_to_path(tmp_path / "authority.pem")
    return made


@pytest.fixture
def hub(isolated: None, authority: trustme.CA, vad: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[LocalHub]:
    """Serves the VAD, which is small, and whose digest Harken knows."""
    with LocalHub(vad.read_bytes(), authority.issue_cert("localhost")) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.delenv("HF_HUB_OFFLINE")
        yield server
