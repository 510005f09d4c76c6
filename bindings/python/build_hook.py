"""Puts the library and the program into the wheel. It needs no Python ABI, since it is called through ctypes.

They are compiled in build/, as by the README's commands, unless HARKEN_WHEEL_ARCHIVE names an unpacked archive.
"""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PLATFORM_TAGS = {
    "linux-x64": "manylinux_2_28_x86_64",
    "linux-arm64": "manylinux_2_28_aarch64",
    "windows-x64": "win_amd64",
}


def take_from_archive(folder: Path) -> tuple[str, list[Path]]:
    (tag,) = (tag for platform, tag in PLATFORM_TAGS.items() if folder.name.endswith(platform))
    names = ["harken.exe", "libharken.dll"] if tag.startswith("win") else ["harken", "lib/libharken.so.0"]
    return tag, [folder / name for name in [*names, "licences"]]


def compile_here(root: Path) -> tuple[str, list[Path]]:
    if sys.platform != "linux":
        sys.exit("Harken is built from source on Linux only. On Windows, install the wheel of a release.")
    subprocess.run([root / "scripts/build", "harken", "harken_program"], check=True)
    tag = sysconfig.get_platform().replace("-", "_")
    return tag, [root / "build/bin/harken", root / "build/lib/libharken.so.0"]


class NativeFiles(BuildHookInterface):  # type: ignore[type-arg, misc, unused-ignore]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        archive = os.environ.get("HARKEN_WHEEL_ARCHIVE")
        tag, paths = take_from_archive(Path(archive).resolve()) if archive else compile_here(Path(self.root))
        build_data.update(tag=f"py3-none-{tag}", pure_python=False)
        if version != "editable":
            build_data["force_include"] |= {str(path.resolve()): f"harken/native/{path.name}" for path in paths}
            return
        folder = Path(__file__).parent / "harken/native"
        folder.mkdir(exist_ok=True)
        for path in paths:
            (folder / path.name).unlink(missing_ok=True)
            (folder / path.name).symlink_to(path)
