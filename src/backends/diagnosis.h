// What a bug report needs to know of a machine: every card and kernel set, tried and timed.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "backends/device_choice.h"

namespace harken {

using Diagnosis = nlohmann::ordered_json;

// Faults of the machine are findings, so only wrong options throw. docs/gpu.md lists the fields.
// "problem" is null unless the options cannot be met, or the device that they get is faulty.
Diagnosis diagnose(const std::string& version, const DeviceOptions& options);

// The same, for people.
std::string describe(const Diagnosis& diagnosis);

}  // namespace harken
