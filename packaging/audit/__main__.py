"""Unpacks each archive and package in a folder, checks what it holds, and transcribes with it."""

import argparse
import contextlib
import dataclasses
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import contents
import packages
from contents import Unpacked
from kernel_sets import KernelSet, read_set
from promises import ARCHITECTURES, EXTRA_SET, PLATFORMS, Broken, Platform, nupkg, require
from running import Case, Machine, machines

# Windows is the harder test of this name, but every platform gets it.
FOLDER_NAME = "语音 识别"


class Audit:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments = arguments
        self.dist: Path = arguments.dist
        self.scratch = scratch
        self.report: dict[str, Any] = {"passed": 0, "failures": [], "downloads": {}}

    @contextlib.contextmanager
    def check(self, subject: str, name: str) -> Iterator[None]:
        """A file that cannot even be read fails its check like any other."""
        try:
            yield
        except Exception as error:
            reason = str(error) if isinstance(error, Broken) else f"{type(error).__name__}: {error}"
            self.report["failures"].append({"subject": subject, "check": name, "reason": reason})
            print(f"FAILED  {subject}: {name}: {reason}", flush=True)
        else:
            self.report["passed"] += 1
            print(f"ok      {subject}: {name}", flush=True)

    def run(self) -> None:
        platforms = [PLATFORMS[name] for name in self.arguments.platforms]
        with self.check("dist", "downloads"):
            version = self.report["version"] = contents.find_version(self.dist)
            contents.check_downloads(self.dist, version, platforms, with_packages=not self.arguments.archives_only)
        if self.report["failures"]:
            return
        with self.check("dist", "digests"):
            contents.check_digests(self.dist)
        archives = [self.inspect(platform, version) for platform in platforms]
        if (self.dist / EXTRA_SET).exists():
            with self.check(EXTRA_SET, "kernels"):
                self.record_kernels(EXTRA_SET, read_set((self.dist / EXTRA_SET).read_bytes()), toolkit=13)
        repacked = [] if self.arguments.archives_only else self.inspect_packages(list(filter(None, archives)), version)
        with self.check("dist", "one build of the kernels"):
            builds = {facts["kernels"]["build"] for facts in self.report["downloads"].values() if "kernels" in facts}
            require(len(builds) <= 1, f"the sets are of the builds {', '.join(sorted(builds))}")

        if self.report["failures"]:
            print("Nothing was run, since the files are not as promised.")
            return
        cases = [self.copied(number, *case) for number, case in enumerate(self.arguments.case)]
        for unpacked in filter(None, archives):
            self.try_out(unpacked, cases)
        for name, unpacked in repacked:
            with self.check(name, f"text on {unpacked.platform.name}"), contextlib.chdir(self.scratch):
                machine = machines(unpacked)[0]
                machine.environment["HARKEN_HOME"] = str(self.scratch / "store")
                self.facts(name)["runs"].append(machine.transcribe(cases[0], self.vad))

    @property
    def vad(self) -> list[str]:
        return ["--vad", self.arguments.vad] if self.arguments.vad else []

    def facts(self, name: str) -> dict[str, Any]:
        downloads: dict[str, dict[str, Any]] = self.report["downloads"]
        if name not in downloads:
            path = self.dist / name
            downloads[name] = {"bytes": path.stat().st_size, "sha256": contents.sha256(path), "runs": []}
        return downloads[name]

    def record_kernels(self, name: str, kernels: KernelSet, toolkit: int) -> None:
        self.facts(name)["kernels"] = dataclasses.asdict(kernels)
        fewer = self.arguments.architectures
        contents.check_architectures(kernels, toolkit, fewer or list(ARCHITECTURES[toolkit]), whole=not fewer)

    def inspect(self, platform: Platform, version: str) -> Unpacked | None:
        name = platform.archive(version)
        facts = self.facts(name)
        with self.check(platform.name, "size"):
            contents.check_size(self.dist / name)
        unpacked = None
        with self.check(platform.name, "files"):
            unpacked = Unpacked.of(self.dist, platform, version, self.scratch / platform.name)
            unpacked.check_files()
        if not unpacked:
            return None
        for check, method in {
            "version": unpacked.check_version,
            "machine": unpacked.check_machine,
            "imports": unpacked.check_imports,
            "exports": unpacked.check_exports,
        }.items():
            with self.check(platform.name, check):
                method()
        if not platform.is_windows:
            with self.check(platform.name, "glibc"):
                facts["glibc"] = unpacked.check_glibc()
        with self.check(platform.name, "kernels"):
            if kernels := unpacked.read_kernels():
                self.record_kernels(name, kernels, toolkit=12)
        return unpacked

    def inspect_packages(self, archives: list[Unpacked], version: str) -> list[tuple[str, Unpacked]]:
        """Returns each package that has native code, in a form that can be run."""
        names = contents.package_names(self.dist, version)
        for name in sorted(names):
            self.facts(name)
            with self.check(name, "size"):
                contents.check_size(self.dist / name)
        with self.check(name := nupkg("Harken", version), "files"):
            packages.check_managed_package(self.dist / name, version)
        with self.check(cpu := nupkg("Harken.Backend.Cpu", version), "files"):
            packages.check_cpu_package(self.dist / cpu, version, contents.built_platforms(self.dist, version))

        runnable = []
        for archive in archives:
            platform, folder = archive.platform, self.scratch / f"packages {archive.platform.name}"
            with self.check(wheel := platform.wheel(version), "files"):
                packages.check_wheel(self.dist / wheel, archive)
                same = self.facts(platform.archive(version))
                self.facts(wheel).update({key: same[key] for key in ("glibc", "kernels") if key in same})
                runnable.append((wheel, packages.unpack_wheel(self.dist / wheel, archive, folder / "wheel")))
            with self.check(cpu, f"library for {platform.name}"):
                runnable.append((cpu, packages.with_library_of_cpu_package(self.dist / cpu, archive, folder / "nuget")))

        holders = {12: [each.library for each in archives if each.platform.has_kernels], 13: [self.dist / EXTRA_SET]}
        for toolkit, paths in holders.items():
            if (name := nupkg(f"Harken.Backend.Cuda{toolkit}", version)) in names:
                with self.check(name, "files and kernels"):
                    data = packages.read_cuda_package(self.dist / name, version, toolkit)
                    require(all(data in path.read_bytes() for path in paths), "its set is not the archive's")
                    self.record_kernels(name, read_set(data), toolkit)
        return runnable

    def copied(self, number: int, model: str, clip: str, text: str) -> Case:
        """Models and clips get awkward paths too. A model that is not on disk is a name to download."""
        folder = self.scratch / f"模型 {number}"
        folder.mkdir()
        if (source := Path(model)).exists():
            model = str((shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.resolve().name))
        return Case(model, Path(shutil.copy(clip, folder / f"录音{Path(clip).suffix}")), text)

    def consult_doctor(self, machine: Machine, unpacked: Unpacked) -> None:
        """With the optional set beside the library for the while."""
        names = [unpacked.platform.archive(unpacked.version)] * unpacked.platform.has_kernels
        beside = unpacked.library.with_name(EXTRA_SET)
        if names and (self.dist / EXTRA_SET).exists():
            shutil.copy(self.dist / EXTRA_SET, beside)
            names.append(EXTRA_SET)
        try:
            machine.check_doctor([KernelSet(**self.facts(name)["kernels"]) for name in names])
        finally:
            beside.unlink(missing_ok=True)

    def try_out(self, unpacked: Unpacked, cases: list[Case]) -> None:
        subject = unpacked.platform.name
        facts = self.facts(unpacked.platform.archive(unpacked.version))
        found = []
        with self.check(subject, "machines to run on"):
            found = machines(unpacked)
        with contextlib.chdir(self.scratch):
            for machine in found:
                machine.environment["HARKEN_HOME"] = str(self.scratch / "store")
                with self.check(subject, f"{machine.name}: version"):
                    machine.check_version(unpacked.version)
                if machine is found[0]:
                    with self.check(subject, f"{machine.name}: doctor"):
                        self.consult_doctor(machine, unpacked)
                with self.check(subject, f"{machine.name}: --backend cuda without a card"):
                    machine.check_refuses_without_a_card(cases[0])
                for case in cases:
                    with self.check(subject, f"{machine.name}: text of {Path(case.model).name}"):
                        facts["runs"].append(machine.transcribe(case, self.vad))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python packaging/audit", description=__doc__)
    parser.add_argument("dist", type=Path, help="the folder that packaging/build-archives filled")
    parser.add_argument(
        "--case",
        nargs=3,
        metavar=("MODEL", "CLIP", "TEXT"),
        action="append",
        required=True,
        help="a model's path or name, a recording, and the words that must be heard; may be repeated",
    )
    parser.add_argument(
        "--vad", type=lambda text: text if text == "none" else os.path.abspath(text), help="as harken's"
    )
    everywhere = ["windows-x64"] if sys.platform == "win32" else list(PLATFORMS)
    parser.add_argument("--platforms", nargs="+", choices=everywhere, default=everywhere)
    parser.add_argument("--architectures", nargs="+", type=int, help="the cubins to expect, if the sets are not whole")
    parser.add_argument("--archives-only", action="store_true", help="expect no wheel and no NuGet package")
    parser.add_argument("--report", type=Path, help="a JSON file to write, for packaging/release_notes.py")
    arguments = parser.parse_args()
    for _, clip, text in arguments.case:
        if not Path(clip).is_file():
            parser.error(f'there is no recording "{clip}"')
        if not any(character.isalnum() for character in text):
            parser.error(f"give the words of {clip}: a program that prints nothing would match an empty text")
    return arguments


def main() -> int:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        audit = Audit(arguments, Path(scratch) / FOLDER_NAME)
        audit.run()
    if arguments.report:
        arguments.report.write_text(json.dumps(audit.report, indent=1) + "\n")
    print(f"{audit.report['passed']} checks passed, {len(audit.report['failures'])} failed")
    return 1 if audit.report["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
