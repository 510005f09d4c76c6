"""Prints a release's notes in Markdown. They say only what the audit's reports record."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

Facts = dict[str, Any]


def merge(reports: list[Facts]) -> dict[str, Facts]:
    """Each download's facts, with the runs of every machine that audited it."""
    downloads: dict[str, Facts] = {}
    for report in reports:
        if report["failures"]:
            sys.exit(f"{len(report['failures'])} checks of the audit failed, so there is nothing to release")
        for name, facts in report["downloads"].items():
            known = downloads.setdefault(name, facts | {"runs": []})
            if known["sha256"] != facts["sha256"]:
                sys.exit(f"the reports are of different builds of {name}; audit the same files everywhere")
            known |= {key: value for key, value in facts.items() if key not in known}
            known["runs"] += facts["runs"]
    return downloads


def table(headings: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def needs(name: str, facts: Facts) -> str:
    if name.endswith(".nupkg"):
        return ".NET 8 or later"
    if name.endswith(".kernels"):
        return "optional: put it beside the library, for CUDA 13 drivers"
    system = f"glibc {facts['glibc']} or later" if "glibc" in facts else "64-bit Windows"
    return system + ", and Python 3.10 or later" * name.endswith(".whl")


def compiled_for(facts: Facts) -> list[str]:
    if "kernels" not in facts:
        return ["none", "the CPU only"]
    kernels = facts["kernels"]
    targets = [f"sm_{n}" for n in kernels["cubins"]] + [f"PTX for sm_{n} and later" for n in kernels["ptx"]]
    return [f"CUDA {kernels['toolkit']}", ", ".join(targets)]


def runs_table(downloads: dict[str, Facts]) -> str:
    models: dict[tuple[str, str, str], list[str]] = {}
    for name, facts in downloads.items():
        for run in facts["runs"]:
            models.setdefault((f"`{name}`", run["machine"], run["device"]), []).append(run["model"])
    return table(["File", "System", "Device", "Models"], [[*key, ", ".join(names)] for key, names in models.items()])


def gaps(downloads: dict[str, Facts]) -> list[str]:
    runs = [run for facts in downloads.values() for run in facts["runs"]]
    found = []
    if all(run["device"].startswith("CPU") for run in runs):
        found.append("No GPU ran these files in this audit.")
    if any(name.endswith(".zip") for name in downloads) and not any(run["machine"] == "Windows" for run in runs):
        found.append("The Windows archive was not run on Windows itself.")
    return found


def notes(version: str, downloads: dict[str, Facts]) -> str:
    sizes = [[f"`{name}`", f"{facts['bytes'] / 1e6:.1f} MB", needs(name, facts)] for name, facts in downloads.items()]
    targets = [[f"`{name}`", *compiled_for(facts)] for name, facts in downloads.items()]
    sections = [
        f"# Harken {version}",
        "Unpack an archive and run `harken talk.mp3`. A GPU needs only NVIDIA's driver.",
        "For Python, `pip install` a wheel. For .NET, put the `.nupkg` files in a folder, add it as a NuGet source, "
        "and add one of the `Harken.Backend` packages.",
        table(["File", "Size", "Needs"], sizes),
        "`SHA256SUMS` has the digests. The archives and packages contain FFmpeg, under the LGPL: "
        f"its source is `harken-{version}-ffmpeg-source.tar.gz`, and `RELINKING.md` says how to replace it.",
        "## Compiled for",
        "The audit found this code in the files. That does not show that it runs.",
        table(["File", "Toolkit", "Code"], targets),
        "## Ran on",
        "In each row, the file's native code transcribed a recording and gave the expected words. "
        "A NuGet package's library ran under the archive's program.",
        runs_table(downloads),
        " ".join([*gaps(downloads), "`docs/gpu.md` says which cards the kernels have run on."]),
        "Whether or not your card works, the output of `harken doctor` makes a useful report.",
    ]
    return "\n\n".join(sections)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, help="files from the audit's --report")
    reports = [json.loads(path.read_text()) for path in parser.parse_args().reports]
    downloads = merge(reports)
    print(notes(reports[0]["version"], downloads))


if __name__ == "__main__":
    main()
