// The "auto" model: SenseVoice for its five languages, and Whisper for the rest.
#pragma once

#include <map>
#include <string>

#include "pipeline/engine.h"

namespace harken {

// Each language's share of some speech. The shares sum to one, or there are none.
using LanguageShares = std::map<std::string, double>;

// Empty if there are none.
std::string largest_share(const LanguageShares& shares);

// "zh" for "ZH" and "zh-CN", "no" for "nb", and empty for "auto".
std::string normalize_language(std::string_view code);

// Throws kUnsupported if `model` cannot honour the request. A null model stands for "auto".
void check_request(const Request& request, const LoadedModel* model);

// Whether an input's language has any bearing on the choice.
bool choice_needs_listening(Engine& engine, const Request& request);

// A small Whisper that tells languages apart, and speech from other sound. Null if there is none
// to be had, after a warning that names the `consequence`.
const LoadedModel* find_listener(Engine& engine, const std::string& consequence,
                                 const Observer& observer);

// Chooses by the request's language, or else by what was `heard`; then loads and announces.
const LoadedModel& choose_model(Engine& engine, const Request& request, const LanguageShares& heard,
                                const Observer& observer);

}  // namespace harken
