"""harken.h as a compiler sees it. A type is written as its kind and size, such as "int4", "float8" or "pointer8"."""

import re
from pathlib import Path

from processes import ROOT, run

_PRELUDE = r"""
#include <cstdio>
#include <string>
#include <type_traits>
#include "harken.h"

template <class T> std::string kind() {
  if constexpr (std::is_void_v<T>) return "void";
  else if (std::is_pointer_v<T>) return "pointer8";
  else return (std::is_floating_point_v<T> ? "float" : "int") + std::to_string(sizeof(T));
}
template <class Function> struct Signature;
template <class Result, class... Arguments> struct Signature<Result(Arguments...)> {
  static std::string text() { return (kind<Result>() + ... + (" " + kind<Arguments>())); }
};
#define SIZE(type) std::printf(#type " size %zu\n", sizeof(type));
#define FIELD(type, name) \
  std::printf(#type " " #name " %zu %s\n", offsetof(type, name), kind<decltype(type::name)>().c_str());
#define FUNCTION(name) std::printf(#name " %s\n", Signature<decltype(name)>::text().c_str());
"""


def plain(line: str) -> str:
    """So that harken_model_options and NativeModelOptions, or step_ms and StepMs, are one name."""
    return re.sub("^(harken|native)", "", line.lower().replace("_", ""))


def assert_agrees_with_header(lines: list[str], folder: Path) -> None:
    """Each struct and function that a binding describes must be described whole, as the compiler does."""
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "include/harken.h").read_text(), flags=re.DOTALL)
    calls = [f"FUNCTION({name})" for name in re.findall(r"^HARKEN_API[^(]*\b(harken_\w+)\(", header, re.MULTILINE)]
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", header, re.DOTALL):
        calls += [f"SIZE({name})", *(f"FIELD({name}, {field})" for field in re.findall(r"(\w+);", body))]
    (folder / "header.cpp").write_text(_PRELUDE + "int main() {\n" + "\n".join(calls) + "\n}\n")
    run("g++", "-std=c++20", f"-I{ROOT}/include", "header.cpp", "-o", "header", cwd=folder)

    described = sorted(map(plain, lines))
    subjects = {line.split()[0] for line in described}
    assert {"modeloptions", "segment", "liveevent", "transcribe"} <= subjects
    declared = map(plain, run(folder / "header").stdout.splitlines())
    assert described == sorted(line for line in declared if line.split()[0] in subjects)
