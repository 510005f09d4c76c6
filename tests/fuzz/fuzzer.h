// What each fuzzer defines, and what driver.cpp lends it.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace harken::fuzz {

// Sound inputs to start from. It is called once, before any parse().
std::vector<std::string> prepare();

// Whether the input was accepted. An exception that leaves it is a finding.
bool parse(std::string_view input);

// A path in the working folder, which is the fuzzer's own.
Path scratch(std::string_view name);
void save(const Path& path, std::initializer_list<std::string_view> parts);
std::string contents(const Path& path);

// Reports a finding unless `holds`.
void require(bool holds, std::string_view complaint);

// A refusal must blame the input, in one short line that a terminal can show.
void check_refusal(const Error& error, std::initializer_list<ErrorCode> codes);

}  // namespace harken::fuzz
