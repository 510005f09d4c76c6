"""The wheel and the NuGet packages for this system run their examples, and the audit notices tampering."""

import json
import shutil
import subprocess
import sys
import venv
import zipfile
from collections.abc import Callable
from pathlib import Path

import pytest
from conftest import ROOT
from contents import Unpacked, find_version, sha256
from promises import EXTRA_SET, PLATFORMS
from running import Case, Machine, words

HERE = "windows-x64" if sys.platform == "win32" else "linux-x64"


@pytest.fixture
def store(vad: Path, tmp_path: Path) -> None:
    """The examples find the VAD where a download would have put it."""
    (tmp_path / "store/models/fsmn-vad").mkdir(parents=True)
    shutil.copy(vad, tmp_path / "store/models/fsmn-vad/fsmn-vad.gguf")


def assert_example_hears(case: Case, *command: str | Path) -> None:
    finished = Machine("this one", list(command)).succeed(case.clip, case.model)
    assert words(" ".join(line.partition("] ")[2] for line in finished.stdout.splitlines())) == words(case.text)


def test_the_wheel_runs_the_example_and_the_command(
    unpack: Callable[[str], Unpacked], dist: Path, case: Case, store: None, tmp_path: Path
) -> None:
    unpack(HERE)  # which skips the test if this system was not built
    venv.create("venv")
    programs = tmp_path / ("venv/Scripts" if sys.platform == "win32" else "venv/bin")
    python = programs / ("python.exe" if sys.platform == "win32" else "python")
    pip = [sys.executable, "-m", "pip", "--python", str(python)]
    subprocess.run([*pip, "install", "--no-index", "--find-links", dist, "harken"], check=True)
    assert_example_hears(case, python, ROOT / "bindings/python/examples/transcribe.py")
    Machine("this one", [programs / "harken"]).transcribe(case, [])


@pytest.mark.parametrize("backend", ["Cpu", "Cuda12", "Cuda13"])
def test_the_dotnet_example(
    unpack: Callable[[str], Unpacked], dist: Path, case: Case, store: None, tmp_path: Path, backend: str
) -> None:
    unpack(HERE)
    if backend == "Cuda13" and not (dist / EXTRA_SET).exists():
        pytest.skip("dist/ was built without --cuda13")
    shutil.copytree(ROOT / "bindings/dotnet/example", "example")
    settings = [f"-p:Backend={backend}", f"-p:RestoreSources={dist}", f"-p:RestorePackagesPath={tmp_path / 'restored'}"]
    assert_example_hears(case, "dotnet", "run", "--project", "example", *settings, "--")


Files = dict[str, bytes]


def changed(suffix: str, old: bytes, new: bytes) -> Callable[[Files], None]:
    def change(files: Files) -> None:
        (name,) = (name for name in files if name.endswith(suffix))
        assert old in files[name]
        files[name] = files[name].replace(old, new, 1)

    return change


def drop_kernels(files: Files) -> None:
    del files["kernels/harken-cuda12.kernels"]


def embed_kernels(files: Files) -> None:
    files[PLATFORMS["windows-x64"].nuget_library] += b'{"format":"harken-kernels","build":"0"}\n'


# The audit goes on after a failure, so each run has one fault in each package.
FAULTS = [
    {
        "*win_amd64.whl": (changed("libharken.dll", b"cannot use", b"cannot USE"), "is not the archive's"),
        "Harken.[0-9]*": (lambda files: files.update({"lib/net8.0/harken.dll": b""}), "differ only in case"),
        "*.Cpu.*": (embed_kernels, "should hold no kernel set"),
        "*.Cuda12.*": (drop_kernels, "missing files: kernels/harken-cuda12.kernels"),
    },
    {
        "*win_amd64.whl": (changed("METADATA", b"Requires-Dist", b"Requires-Dist: torch\nRequires-Dist"), "torch"),
        "Harken.[0-9]*": (changed(".nuspec", b"<version>", b"<version>9"), "it calls itself"),
        "*.Cpu.*": (changed("libharken.dll", b"KERNEL32.dll\0", b"vcomp140.dll\0"), "needs vcomp140.dll"),
        "*.Cuda12.*": (changed(".nuspec", b'version="[', b'version="(0,'), "missing dependencies"),
    },
    {
        "*win_amd64.whl": (changed("_model.py", b"class", b"klass"), "does not match RECORD"),
        "*.Cpu.*": (lambda files: files.pop("licences/FFmpeg.txt"), "missing files: licences/FFmpeg.txt"),
        "*.Cuda12.*": (changed(".kernels", b'"build":"', b'"build":"0'), "not the archive's"),
    },
]


def audit(dist: Path, case: Case, architectures: list[int]) -> dict[str, str]:
    """Why each file failed."""
    (dist / "SHA256SUMS").write_text("".join(f"{sha256(path)}  {path.name}\n" for path in list(dist.iterdir())))
    command = [sys.executable, ROOT / "packaging/audit", dist, "--report", "report.json", "--platforms", "windows-x64"]
    command += ["--case", case.model, case.clip, case.text, "--architectures", *map(str, architectures)]
    assert subprocess.run(command, check=False).returncode == 1
    return {each["subject"]: each["reason"] for each in json.loads(Path("report.json").read_text())["failures"]}


@pytest.fixture
def copy(dist: Path, tmp_path: Path) -> Path:
    """Without the optional cuda13 set, whose cubins may not be the archive's."""
    left_out = shutil.ignore_patterns("SHA256SUMS", EXTRA_SET, "*.Cuda13.*")
    return Path(shutil.copytree(dist, tmp_path / "dist", ignore=left_out))


@pytest.mark.parametrize("number", range(len(FAULTS)))
def test_tampered_packages_fail(unpack: Callable[[str], Unpacked], copy: Path, case: Case, number: int) -> None:
    kernels, expected = unpack("windows-x64").read_kernels(), {}
    assert kernels
    for pattern, (tamper, reason) in FAULTS[number].items():
        (path,) = copy.glob(pattern)
        with zipfile.ZipFile(path) as package:
            files = {name: package.read(name) for name in package.namelist()}
        tamper(files)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
            for name, data in files.items():
                package.writestr(name, data)
        expected[path.name] = reason
    failures = audit(copy, case, kernels.cubins)
    assert set(failures) == set(expected)
    assert all(reason in failures[name] for name, reason in expected.items()), failures


def test_a_missing_package_fails(unpack: Callable[[str], Unpacked], copy: Path, case: Case) -> None:
    unpack("windows-x64")
    name = f"Harken.Backend.Cuda12.{find_version(copy)}.nupkg"
    (copy / name).unlink()
    assert audit(copy, case, [120]) == {"dist": f"missing downloads: {name}"}
