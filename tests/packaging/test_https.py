"""Each archive's own TLS, against a server on this machine."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
import trustme
from contents import Unpacked
from local_hub import LocalHub
from promises import PLATFORMS
from running import Machine, old_glibc

PULL = ("models", "pull", "fsmn-vad")
UNDER_WINE = sys.platform != "win32"

everywhere = pytest.mark.parametrize("platform", PLATFORMS)
on_linux = pytest.mark.parametrize("platform", ["linux-x64", "linux-arm64"])


def assert_downloaded(finished: subprocess.CompletedProcess[str], hub: LocalHub, store: str = "store") -> None:
    assert finished.returncode == 0, finished.stderr
    assert Path(store, "models/fsmn-vad/fsmn-vad.gguf").read_bytes() == hub.body


def assert_refused(finished: subprocess.CompletedProcess[str], hub: LocalHub) -> None:
    assert finished.returncode == 1
    assert "set SSL_CERT_FILE" in finished.stderr
    assert hub.requests == []


@everywhere
def test_a_named_authority_is_trusted(harken: Machine, hub: LocalHub) -> None:
    assert_downloaded(harken.run(*PULL, SSL_CERT_FILE=shutil.copy("authority.pem", "证书.pem")), hub)


@everywhere
def test_another_authority_is_not(harken: Machine, hub: LocalHub) -> None:
    trustme.CA().cert_pem.write_to_path("other.pem")
    assert_refused(harken.run(*PULL, SSL_CERT_FILE="other.pem"), hub)


@everywhere
def test_a_certificate_for_another_host_is_refused(harken: Machine, authority: trustme.CA, hub: LocalHub) -> None:
    with LocalHub(hub.body, authority.issue_cert("elsewhere.invalid")) as impostor:
        assert_refused(harken.run(*PULL, HF_ENDPOINT=impostor.url, SSL_CERT_FILE="authority.pem"), impostor)


@everywhere
def test_the_system_refuses_an_authority_that_it_does_not_know(harken: Machine, hub: LocalHub) -> None:
    if harken.name == "Wine":
        pytest.skip("Wine's Schannel never checks a certificate, so this needs Windows itself")
    assert_refused(harken.run(*PULL), hub)


@pytest.mark.skipif(not UNDER_WINE, reason="this reads Wine's trace")
@pytest.mark.parametrize("platform", ["windows-x64"])
def test_schannel_is_asked_to_check_the_certificate_and_its_name(harken: Machine, hub: LocalHub) -> None:
    finished = harken.run(*PULL, WINEDEBUG="-all,+secur32")
    flags = {int(digits, 16) for digits in re.findall(r"dwFlags = (\w+)", finished.stderr)}
    no_name_check, manual_validation, automatic_validation = 0x4, 0x8, 0x20  # SCH_CRED_*
    assert {flag & (no_name_check | manual_validation | automatic_validation) for flag in flags} == {
        automatic_validation
    }


@on_linux
def test_a_named_folder_of_authorities_is_trusted(harken: Machine, hub: LocalHub, tmp_path: Path) -> None:
    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    assert_downloaded(harken.run(*PULL, SSL_CERT_DIR=str(tmp_path)), hub)


@pytest.mark.parametrize(
    "bundle",
    [
        pytest.param("etc/ssl/certs/ca-certificates.crt", id="Debian"),
        pytest.param("etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", id="RHEL"),
        pytest.param("etc/ssl/ca-bundle.pem", id="SUSE"),
        pytest.param("etc/elsewhere.pem", id="none"),
    ],
)
def test_a_distributions_certificates_are_found(unpack: Callable[[str], Unpacked], hub: LocalHub, bundle: str) -> None:
    """In a root folder that has only the archive, the old glibc and the bundle."""
    shutil.copytree(unpack("linux-x64").folder, "root/harken", symlinks=True)
    if subprocess.run(["unshare", "--map-root-user", "true"], check=False).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    Path("root/lib64").mkdir()
    for library in PLATFORMS["linux-x64"].system_libraries:
        shutil.copy(old_glibc("x86_64") / library, "root/lib64")
    Path("root", bundle).parent.mkdir(parents=True)
    shutil.copy("authority.pem", Path("root", bundle))

    # Without /proc, the loader knows a program's folder only if it is given the program.
    confined = ["unshare", "--map-root-user", "--root=root", "/lib64/ld-linux-x86-64.so.2", "/harken/harken"]
    finished = Machine("confined", [*confined]).run(*PULL, HARKEN_HOME="/store")
    if bundle == "etc/elsewhere.pem":
        assert_refused(finished, hub)
    else:
        assert_downloaded(finished, hub, "root/store")
