"""Finds a kernel set in a file, and checks its images themselves rather than its table of them."""

import hashlib
import io
import json
import re
from dataclasses import dataclass

from binaries import section
from elftools.elf.elffile import ELFFile
from promises import require

_OPENING = re.compile(rb'\{"format":"harken-kernels","build":"[0-9a-f]+"[^\n]*\n')
_ENTRY_POINT = 0x10  # in a cubin symbol's st_other


@dataclass
class KernelSet:
    build: str
    toolkit: str
    cubins: list[int]
    ptx: list[int]
    kernels: int

    @property
    def images(self) -> list[str]:
        return [f"sm_{n}" for n in self.cubins] + [f"compute_{n}" for n in self.ptx]


def count_sets(data: bytes) -> int:
    return len(_OPENING.findall(data))


def _read_cubin(image: bytes) -> tuple[int, set[str]]:
    elf = ELFFile(io.BytesIO(image))
    require(elf["e_machine"] == "EM_CUDA", "an image is not a cubin")
    # Version 8 of the format moved the architecture up by a byte.
    architecture = elf["e_flags"] >> (8 if elf["e_ident"]["EI_ABIVERSION"] >= 8 else 0) & 0xFF
    table = section(elf, ".symtab")
    others = table.data()[5 :: table["sh_entsize"]]  # pyelftools drops this bit
    return architecture, {s.name for s, other in zip(table.iter_symbols(), others, strict=True) if other & _ENTRY_POINT}


def _read_ptx(image: bytes) -> tuple[int, set[str]]:
    target = re.search(rb"^\.target sm_(\d+)$", image, re.MULTILINE)
    # A suffix, as in sm_90a, would tie the PTX to that one architecture.
    require(target, "the PTX has no target that later cards can compile")
    assert target
    return int(target[1]), {name.decode() for name in re.findall(rb"\.entry (\w+)", image)}


def read_set(data: bytes) -> KernelSet:
    """Of the one set in `data`."""
    require(count_sets(data) == 1, f"there are {count_sets(data)} kernel sets, not one")
    opening = _OPENING.search(data)
    assert opening
    header = json.loads(opening[0])
    found: dict[bool, list[int]] = {False: [], True: []}
    kernels: list[tuple[int, str, set[str]]] = []
    end = opening.end()
    for entry in header["images"]:
        image, end = data[end : end + entry["bytes"]], end + entry["bytes"]
        name = f"{'compute' if entry['ptx'] else 'sm'}_{entry['architecture']}"
        require(hashlib.sha256(image).hexdigest() == entry["sha256"], f"the image {name} is damaged")
        architecture, entry_points = (_read_ptx if entry["ptx"] else _read_cubin)(image)
        require(architecture == entry["architecture"], f"the image {name} is really for {architecture}")
        found[entry["ptx"]].append(architecture)
        kernels.append((architecture, name, entry_points))

    every_kernel = set().union(*(present for _, _, present in kernels))
    require(every_kernel, "the set has no kernel")
    # Later architectures only add kernels, except that those with wgmma are the sm_90 cubin's alone.
    inherited = [(architecture, present) for architecture, name, present in kernels if name != "sm_90"]
    for architecture, name, present in kernels:
        missing = set().union(*(others for older, others in inherited if older <= architecture)) - present
        require(not missing, f"the image {name} lacks the kernels {', '.join(sorted(missing))}")
    return KernelSet(
        build=header["build"],
        toolkit=f"{header['toolkit'] // 1000}.{header['toolkit'] % 1000 // 10}",
        cubins=sorted(found[False]),
        ptx=sorted(found[True]),
        kernels=len(every_kernel),
    )
