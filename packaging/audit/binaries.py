"""What a program or library needs and offers, read from its ELF or PE tables."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pefile
from elftools.elf.elffile import ELFFile
from promises import require


@dataclass
class Binary:
    machine: str
    imports: set[str]
    exports: set[str]
    symbol_versions: set[str] = field(default_factory=set)  # such as GLIBC_2.17
    search_paths: list[str] = field(default_factory=list)


def section(image: ELFFile, name: str) -> Any:
    found = image.get_section_by_name(name)
    require(found is not None, f"there is no section {name}")
    return found


def read_binary(path: Path) -> Binary:
    return _read_pe(path) if path.suffix in (".exe", ".dll") else _read_elf(path)


def _read_pe(path: Path) -> Binary:
    image = pefile.PE(data=path.read_bytes(), fast_load=True)
    tables = ("IMPORT", "DELAY_IMPORT", "EXPORT")
    image.parse_data_directories([pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{name}"] for name in tables])
    imports = getattr(image, "DIRECTORY_ENTRY_IMPORT", []) + getattr(image, "DIRECTORY_ENTRY_DELAY_IMPORT", [])
    exports = image.DIRECTORY_ENTRY_EXPORT.symbols if hasattr(image, "DIRECTORY_ENTRY_EXPORT") else []
    return Binary(
        machine=pefile.MACHINE_TYPE[image.FILE_HEADER.Machine],
        imports={entry.dll.decode().lower() for entry in imports},
        exports={symbol.name.decode() if symbol.name else f"#{symbol.ordinal}" for symbol in exports},
    )


def _read_elf(path: Path) -> Binary:
    with path.open("rb") as stream:
        image = ELFFile(stream)
        tags = list(section(image, ".dynamic").iter_tags())
        paths = [getattr(tag, name) for tag in tags for name in ("rpath", "runpath") if hasattr(tag, name)]
        needs = section(image, ".gnu.version_r").iter_versions()
        symbols = section(image, ".dynsym").iter_symbols()
        return Binary(
            machine=image["e_machine"],
            imports={tag.needed for tag in tags if hasattr(tag, "needed")},
            exports={s.name for s in symbols if s["st_shndx"] != "SHN_UNDEF" and s["st_info"]["bind"] != "STB_LOCAL"},
            symbol_versions={version.name for _, versions in needs for version in versions},
            search_paths=[folder for text in paths for folder in text.split(":")],
        )
