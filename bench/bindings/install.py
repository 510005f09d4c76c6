#!/usr/bin/env python3
"""Installs the built packages into a new folder, with the programs that time them.

It needs a C compiler and the .NET SDK. The folder can then be taken to a machine that has neither.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def install(dist: Path, folder: Path) -> None:
    (wheel,) = dist.glob("harken-*linux*x86_64.whl")
    shutil.unpack_archive(wheel, folder / "python", "zip")
    shutil.copy(HERE / "job.py", folder / "python")

    source = shutil.copytree(HERE / "dotnet", folder / "source")
    restoring = [f"-p:RestoreSources={dist}", f"-p:RestorePackagesPath={source}/restored"]
    publish = ["dotnet", "publish", str(source), "-r", "linux-x64", "--no-self-contained", "-o", f"{folder}/dotnet"]
    subprocess.run([*publish, *restoring], check=True, stdout=sys.stderr)
    shutil.rmtree(source)

    # The C programs use the library that .NET's package brought.
    compiler = ["cc", "-O2", f"-I{HERE}/../../include"]
    subprocess.run([*compiler, "-shared", "-fPIC", HERE / "c_call.c", "-o", folder / "dotnet/libc_call.so"], check=True)
    linking = [f"-L{folder}/dotnet", "-lharken", "-Wl,-rpath,$ORIGIN"]
    subprocess.run([*compiler, HERE / "job.c", *linking, "-o", folder / "dotnet/c_job"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dist", type=Path, help="holds the wheel and the NuGet packages")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    install(args.dist.resolve(), args.folder.resolve())


if __name__ == "__main__":
    main()
