"""Fresh .NET applications, outside the checkout, that restore the packages from a folder and no feed."""

import json
import re
import shutil
import zipfile
from functools import cache
from pathlib import Path

import pytest
from header import assert_agrees_with_header
from machines import card, machine
from processes import ROOT, SHORT, run

pytestmark = pytest.mark.skipif(not shutil.which("dotnet"), reason="dotnet is not on the PATH")

SOURCES = Path(__file__).parent / "dotnet"
CHECKS = re.findall(r"public static async Task (\w+)\(", (SOURCES / "Checks/Checks.cs").read_text())
BOTH = "Harken.Backend.Cuda12+Harken.Backend.Cuda13"
SETS = {"harken-cuda12.kernels", "harken-cuda13.kernels"}


@pytest.fixture(scope="module")
def workshop(dist, tmp_path_factory):
    """A folder whose projects see only the built packages, and none that were restored before."""
    folder = tmp_path_factory.mktemp("dotnet") / "应用 apps"
    folder.mkdir()
    sources = f'<packageSources><clear /><add key="built" value="{dist}" /></packageSources>'
    restored = '<config><add key="globalPackagesFolder" value="restored" /></config>'
    (folder / "nuget.config").write_text(f"<configuration>{sources}{restored}</configuration>")
    # The analysers for single files are a package of the public feed, and bundling works without them.
    (folder / "Directory.Build.props").write_text(
        "<Project><PropertyGroup><EnableSingleFileAnalyzer>false</EnableSingleFileAnalyzer>"
        "<SelfContained>false</SelfContained><RunAnalyzers>false</RunAnalyzers></PropertyGroup></Project>"
    )
    return folder


@pytest.fixture(scope="module")
def build(workshop):
    """Builds or publishes the checks with the packages, which are joined by +, and gives the output folder."""

    @cache
    def built(packages, *command):
        projects = workshop / packages
        if not projects.exists():
            shutil.copytree(SOURCES, projects)
        output = projects / f"output{len(list(projects.glob('output*')))}"
        run("dotnet", *(command or ["build"]), "Checks", "-c", "Release", "-o", output, cwd=projects, Packages=packages)
        return output

    return built


@pytest.fixture
def choose(build, inputs, driver):
    def chosen(packages, description, *settings):
        folder = packages if isinstance(packages, Path) else build(packages)
        finished = run(folder / "Checks", "choose", *settings, cwd=inputs, **driver(description))
        facts = json.loads(finished.stdout)
        assert "Error" in facts or (facts["Text"], facts["Device"]) == (SHORT, facts["Name"])
        assert len(finished.stderr.splitlines()) == facts.get("GpuUnused", False), finished.stderr
        return facts | {"Warning": finished.stderr}

    return chosen


def test_the_structs_and_functions_are_those_of_the_header(build, tmp_path):
    assert_agrees_with_header(run(build(BOTH) / "Checks", "layout").stdout.splitlines(), tmp_path)


@pytest.mark.parametrize("name", [name for name in CHECKS if not name.startswith("Hub")])
def test_the_api(build, inputs, name):
    # Without tiers, the compiler allocates nothing more once a method has run.
    finished = run(build(BOTH) / "Checks", "check", name, cwd=inputs, DOTNET_TieredCompilation="0")
    assert finished.stdout.endswith("passed\n")


def test_a_model_by_name_downloads_into_a_folder_with_progress(build, inputs, hub, tmp_path):
    for name, hub.stalls in {"HubStalledDownloadIsCancelled": True, "HubModelByName": False}.items():
        assert (
            run(build(BOTH) / "Checks", "check", name, cwd=inputs, STORE=str(tmp_path / "store")).stdout == "passed\n"
        )
    assert any(request.startswith("GET bytes=") for request in hub.requests)


DRIVER_13, DRIVER_12 = machine(card()), machine(card(), version=12080)
UNKNOWN_13, UNKNOWN_12 = (known | {"tells_version": False} for known in (DRIVER_13, DRIVER_12))
FAULTY_12 = machine(card(fault="arithmetic", faulty_toolkit=12))
CUDA13 = "Harken.Backend.Cuda13"
# Packages, machine, settings; then the back end or the exception, words of the reason, and whether it warns.
CHOICES = {
    "driver 13, both sets": (BOTH, DRIVER_13, [], "Cuda13", "first choice", False),
    "driver 12, both sets": (BOTH, DRIVER_12, [], "Cuda12", "needs a driver for CUDA 13.0", False),
    "driver 13, only Cuda13": (CUDA13, DRIVER_13, [], "Cuda13", "first choice", False),
    "driver 12, only Cuda13": (CUDA13, DRIVER_12, [], "Cpu", "needs a driver for CUDA 13.0", True),
    "driver 12, only Cuda13, no fallback": (CUDA13, DRIVER_12, ["no-fallback"], "DeviceException", "13.0", False),
    "unknown version": (BOTH, UNKNOWN_13, [], "Cuda13", "first choice", False),
    "unknown version of 12": (BOTH, UNKNOWN_12, [], "Cuda12", "could not load", False),
    "unknown version, skip-check": (BOTH, UNKNOWN_13, ["skip-check"], "Cuda13", "first choice", False),
    "unknown version of 12, skip-check": (BOTH, UNKNOWN_12, ["skip-check"], "Cuda12", "could not load", False),
    "driver 12, skip-check": (BOTH, DRIVER_12, ["skip-check"], "Cuda12", "could not load", False),
    "driver 11": (BOTH, machine(card(), version=11080), [], "Cpu", "too old", True),
    "driver 11, skip-check": (BOTH, machine(card(), version=11080), ["skip-check"], "Cpu", "could not load", True),
    "no driver": (BOTH, None, [], "Cpu", "no NVIDIA driver", False),
    "no driver, no fallback": (BOTH, None, ["no-fallback"], "DeviceException", "no NVIDIA driver", False),
    "Cuda12 preferred": (BOTH, DRIVER_13, ["Cuda12"], "Cuda12", "first choice", False),
    "Cuda12 preferred but faulty": (BOTH, FAULTY_12, ["Cuda12"], "Cuda13", "wrong result", False),
    "Cuda12 required but faulty": (BOTH, FAULTY_12, ["Cuda12", "no-fallback"], "DeviceException", "wrong", False),
    "Cuda12 preferred but absent": (CUDA13, DRIVER_13, ["Cuda12"], "Cuda13", "lacks the kernel set cuda12", False),
    "the CPU preferred": (BOTH, DRIVER_13, ["Cpu", "no-fallback"], "Cpu", "was asked for", False),
    "only Cpu, with a card": ("Harken.Backend.Cpu", DRIVER_13, [], "Cpu", "no GPU kernels", True),
    "only Cpu, with no card": ("Harken.Backend.Cpu", machine(), [], "Cpu", "no GPU kernels", False),
    "no backend": ("Harken", DRIVER_13, [], "BackendNotFoundException", "Add the package Harken.Backend.Cpu", False),
    "a wrong library path": (BOTH, DRIVER_13, ["/missing.so"], "BackendNotFoundException", '"/missing.so"', False),
}


@pytest.mark.parametrize("case", CHOICES)
def test_the_choice(choose, case):
    packages, description, settings, expected, reason, warns = CHOICES[case]
    facts = choose(packages, description, *settings)
    assert facts.get("Backend", facts.get("Error")) == expected and reason in facts["Reason"], facts
    assert (reason in facts["Warning"] and "Harken.Backend.Cuda12" in facts["Warning"]) == warns


def test_a_library_path_brings_the_sets_beside_it(choose, build, tmp_path):
    library = shutil.copy(build(BOTH) / "runtimes/linux-x64/native/libharken.so", tmp_path)
    shutil.copy(build(BOTH) / "harken-cuda12.kernels", tmp_path)
    assert choose("Harken", DRIVER_13, library)["Backend"] == "Cuda12"


def files_in(folder):
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


SINGLE_FILE = ("-r", "linux-x64", "-p:PublishSingleFile=true")
PUBLISHED = {
    "portable": ((), {*SETS, "runtimes/linux-x64/native/libharken.so"}),
    "linux-x64": (("-r", "linux-x64"), {*SETS, "libharken.so"}),
    "single file": (SINGLE_FILE, {*SETS, "libharken.so"}),
    "single file with its library": ((*SINGLE_FILE, "-p:IncludeNativeLibrariesForSelfExtract=true"), SETS),
    "single file with everything": ((*SINGLE_FILE, "-p:IncludeAllContentForSelfExtract=true"), set()),
}


@pytest.mark.parametrize("way", PUBLISHED)
def test_a_published_application_finds_its_kernels(build, choose, way, tmp_path, monkeypatch):
    options, expected = PUBLISHED[way]
    folder = shutil.copytree(build(BOTH, "publish", *options), tmp_path / "moved")
    assert {name for name in files_in(folder) if name.endswith((".so", ".kernels")) and "arm64" not in name} == expected
    monkeypatch.setenv("DOTNET_BUNDLE_EXTRACT_BASE_DIR", str(tmp_path / "extracted"))
    assert choose(folder, DRIVER_13)["Backend"] == "Cuda13"


def test_a_publish_for_windows_has_no_names_that_differ_only_in_case(build):
    names = files_in(build(BOTH, "publish", "-r", "win-x64", "-p:UseAppHost=false"))
    assert {"Harken.dll", "libharken.dll", *SETS} <= set(names) and "libharken.so" not in names
    assert len({name.lower() for name in names}) == len(names)


def test_a_publish_for_arm_has_no_kernels(workshop):
    example = shutil.copytree(ROOT / "bindings/dotnet/example", workshop / "example-arm")
    run("dotnet", "publish", "-r", "linux-arm64", "-p:UseAppHost=false", "-p:Backend=Cuda12", "-o", "out", cwd=example)
    names = files_in(example / "out")
    assert "Harken.dll" in names and not SETS & set(names)


def test_adding_cuda13_changes_nothing_of_cuda12s(build):
    alone, both = build("Harken.Backend.Cuda12"), build(BOTH)
    assert set(files_in(both)) - set(files_in(alone)) == {"harken-cuda13.kernels"}
    for name in filter(lambda name: "harken" in name.lower(), files_in(alone)):
        assert (alone / name).read_bytes() == (both / name).read_bytes()


@pytest.mark.parametrize(
    ("backend", "options", "device"),
    [("Cpu", [], "CPU ("), ("Cuda12", ["-r", "linux-x64"], "with cuda12"), ("Cuda13", [], "with cuda13")],
)
def test_the_example_with_dotnet_run(workshop, inputs, real_speech, driver, backend, options, device):
    example = shutil.copytree(ROOT / "bindings/dotnet/example", workshop / f"example-{backend}")
    clip, words = real_speech
    heard = run("dotnet", "run", f"-p:Backend={backend}", *options, "--", clip, cwd=example)
    assert words in heard.stdout and "whisper-tiny on " in heard.stderr

    # The emulated card would take minutes over Whisper.
    command = ["dotnet", "run", "--no-build", *options, "--", inputs / "en-short.flac", inputs / "model.gguf"]
    heard = run(*command, cwd=example, **driver(DRIVER_13))
    assert SHORT in heard.stdout and f"model.gguf on {'NVIDIA' if backend != 'Cpu' else 'CPU'}" in heard.stderr
    assert device in heard.stderr


@pytest.mark.parametrize("contents", [None, b"", "cuda12"], ids=["missing", "empty", "of the other toolkit"])
def test_packing_cuda13_without_its_kernels_fails(dist, tmp_path, contents):
    if contents == "cuda12":
        with zipfile.ZipFile(next(dist.glob("Harken.Backend.Cuda12.*"))) as package:
            contents = package.read("kernels/harken-cuda12.kernels")
    if contents is not None:
        (tmp_path / "harken-cuda13.kernels").write_bytes(contents)
    finished = run(ROOT / "packaging/build-nuget", tmp_path / "output", f"Cuda13={tmp_path}", status=1)
    assert "Harken.Backend.Cuda13 needs its kernels" in finished.stdout and not list(tmp_path.rglob("*.nupkg"))
