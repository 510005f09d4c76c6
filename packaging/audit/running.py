"""Runs an unpacked archive's program, on this machine and on emulated ones."""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from contents import Unpacked
from kernel_sets import KernelSet
from promises import NEWEST_GLIBC, require, require_same

_PATIENCE_SECONDS = 1800  # emulated SIMD is slow
_COMPILERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "harken-release/compilers"
_LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}


@dataclass
class Case:
    model: str
    clip: Path
    text: str


@dataclass
class Machine:
    name: str
    command: list[str | Path]
    instruction_set: str = ""  # that Harken must choose there
    environment: dict[str, str] = field(default_factory=dict)

    def run(self, *arguments: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
        environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
        return subprocess.run(
            [*self.command, *arguments],
            env=environment | self.environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PATIENCE_SECONDS,
        )

    def succeed(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        finished = self.run(*arguments)
        require(finished.returncode == 0, f"it ended with status {finished.returncode}: {finished.stderr.strip()}")
        return finished

    def check_version(self, version: str) -> None:
        said = self.succeed("--version").stdout.strip()
        require(said == f"harken {version}", f'it calls itself "{said}"')

    def check_doctor(self, sets: list[KernelSet]) -> None:
        """The library must accept these sets, and see in them what the audit saw."""
        report = json.loads(self.succeed("doctor", "--json").stdout)
        require(report["cpu"]["problem"] is None, f"the CPU fails: {report['cpu']['problem']}")
        for listed in report["kernel_sets"]:
            require(listed["problem"] is None, f"it refuses {listed['name']}: {listed['problem']}")
        seen = {f"{listed['toolkit']} {image}" for listed in report["kernel_sets"] for image in listed["images"]}
        require_same(seen, {f"{kernels.toolkit} {image}" for kernels in sets for image in kernels.images}, "images")

    def transcribe(self, case: Case, vad: list[str]) -> dict[str, object]:
        start = time.monotonic()
        finished = self.succeed("-m", case.model, *vad, case.clip)
        heard = finished.stdout.strip()
        require(words(heard) == words(case.text), f'it heard "{heard}", not "{case.text}"')
        said = rf"^harken: (?:warning: )?{re.escape(case.model)} on ([^;\n]+)"
        line = re.search(said, finished.stderr, re.MULTILINE)
        require(line, f"it did not say which device ran: {finished.stderr}")
        assert line
        require(self.instruction_set in line[1], f"it ran on {line[1]}, not with {self.instruction_set}")
        seconds = round(time.monotonic() - start, 1)
        return {"machine": self.name, "model": Path(case.model).name, "device": line[1], "seconds": seconds}

    def check_refuses_without_a_card(self, case: Case) -> None:
        finished = self.run("-m", case.model, "--backend", "cuda", case.clip, CUDA_VISIBLE_DEVICES="-1")
        explains = "cannot use the GPU: " in finished.stderr
        require(finished.returncode == 1 and explains, f"status {finished.returncode}: {finished.stderr.strip()}")


def words(text: str) -> list[str]:
    """Case and punctuation do not count."""
    return re.findall(r"\w+", text.casefold())


def old_glibc(processor: str) -> Path:
    """The folder of the oldest glibc that the archives promise to run on."""
    libraries = _COMPILERS / f"{processor}-conda-linux-gnu/sysroot/lib64"
    oldest = "libc-{}.{}.so".format(*NEWEST_GLIBC)
    require((libraries / oldest).exists(), f"{libraries} has no {oldest}; packaging/build-archives installs it")
    return libraries


def _with_old_glibc(processor: str) -> list[str | Path]:
    """The command that runs a program with none of this machine's libraries."""
    libraries = old_glibc(processor)
    return [libraries / _LOADERS[processor], "--inhibit-cache", "--library-path", libraries]


def windows_machine(program: Path) -> Machine:
    if sys.platform == "win32":
        return Machine("Windows", [program])
    return Machine("Wine", ["wine", program], environment={"LC_ALL": "C.UTF-8", "WINEDEBUG": "-all"})


def machines(unpacked: Unpacked) -> list[Machine]:
    program = unpacked.programs[0]
    glibc = "glibc {}.{}".format(*NEWEST_GLIBC)
    if unpacked.platform.is_windows:
        return [windows_machine(program)]
    if unpacked.platform.name == "linux-arm64":
        command = [*_with_old_glibc("aarch64"), program]
        return [
            Machine(f"QEMU as {cpu}, {glibc}", ["qemu-aarch64", "-cpu", cpu, *command], chosen)
            for cpu, chosen in (("cortex-a53", "portable"), ("neoverse-n1", "NEON dot product"))
        ]
    link = unpacked.folder.parent / "link"
    link.unlink(missing_ok=True)
    link.symlink_to(program)
    no_card = {"CUDA_VISIBLE_DEVICES": "-1"}
    return [
        Machine("Linux, through a symbolic link", [link]),
        Machine(f"Linux, {glibc}", [*_with_old_glibc("x86_64"), program]),
        Machine("QEMU as Nehalem", ["qemu-x86_64", "-cpu", "Nehalem", program], "SSSE3", no_card),
        Machine("QEMU as Haswell", ["qemu-x86_64", "-cpu", "Haswell", program], "AVX2", no_card),
    ]
