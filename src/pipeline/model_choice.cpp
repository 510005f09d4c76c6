#include "pipeline/model_choice.h"

#include <algorithm>

#include "base/ascii.h"
#include "models/sensevoice.h"
#include "models/whisper/config.h"

namespace harken {
namespace {

constexpr const char* kSenseVoice = "sensevoice";
constexpr const char* kSenseVoices[] = {kSenseVoice, "sensevoice-f16", "sensevoice-f32"};
constexpr const char* kTurbo = "whisper-large-v3-turbo";
constexpr const char* kSmall = "whisper-small";
constexpr const char* kTiny = "whisper-tiny";

using Names = std::vector<std::string>;

bool sensevoice_speaks(std::string_view language) {
  return std::ranges::count(kSenseVoiceLanguages, language, &SenseVoiceLanguage::code) > 0;
}

template <class Codes>
void require_language(const std::string& language, const Codes& known, const std::string& who) {
  if (language.empty() || std::ranges::count(known, language) > 0) return;
  Names codes(known.begin(), known.end());
  std::ranges::sort(codes);
  std::string list = "auto";
  for (const std::string& code : codes) list += ", " + code;
  fail(ErrorCode::kUnsupported, who, " does not know the language \"", language,
       "\". Use one of: ", list, ".");
}

// What of the request only Whisper can do; null if there is nothing.
const char* whisper_option(const Request& request) {
  if (request.translate) return "translation";
  if (!request.prompt.empty()) return "a prompt";
  return request.beams > 1 ? "a beam search" : nullptr;
}

bool is_at_hand(Engine& engine, const std::string& name) {
  return engine.loaded_model(name) != nullptr || engine.store().find(name).has_value();
}

// Multilingual Whispers, the most suitable first.
Names whisper_candidates(Engine& engine, const Request& request) {
  constexpr size_t kRoomForTurbo = size_t{2560} << 20;
  if (request.translate) {  // which turbo was never taught
    if (request.language == "yue") return {"whisper-large-v3"};
    return {kSmall, "whisper-medium", "whisper-large-v3", "whisper-base", kTiny};
  }
  if (request.language == "yue") return {kTurbo, "whisper-large-v3"};  // the others lack it
  const std::shared_ptr<const Device> device = engine.device();
  bool takes_turbo = engine.loaded_model(kTurbo) != nullptr && device->is_gpu();
  if (device->is_gpu() && !takes_turbo) {
    engine.scheduler().run_exclusively([&] {
      try {
        takes_turbo = device->ops->free_memory() >= kRoomForTurbo;
      } catch (const Error&) {
        takes_turbo = false;  // the card has failed, and the model will be loaded elsewhere
      }
    });
  }
  if (takes_turbo) {
    return {kTurbo, "whisper-large-v3", "whisper-medium", kSmall, "whisper-base", kTiny};
  }
  if (device->is_gpu()) return {kSmall, "whisper-base", kTiny};
  return {kSmall, kTurbo, "whisper-medium", "whisper-large-v3", "whisper-base", kTiny};
}

bool is_failed_download(const Error& error) {
  return error.code() == ErrorCode::kNetwork || error.code() == ErrorCode::kHubRefused ||
         error.code() == ErrorCode::kFile;
}

const LoadedModel& substitute_for(const std::string& wanted, const Error& failure,
                                  const std::string& substitute, Engine& engine,
                                  std::string& reason, const Observer& observer) {
  engine.warn_once(wanted, failure.what(), observer);
  reason += ", and " + wanted + " could not be downloaded";
  return engine.model(substitute, Need::kRequired, observer);
}

// The first of `names`; or, if its download fails, the first of the others that is on disk.
const LoadedModel& first_available(Engine& engine, const Names& names, std::string& reason,
                                   const Observer& observer) {
  if (is_at_hand(engine, names[0])) return engine.model(names[0], Need::kRequired, observer);
  const auto substitute = std::find_if(names.begin() + 1, names.end(),
                                       [&](const auto& name) { return is_at_hand(engine, name); });
  if (substitute == names.end()) return engine.model(names[0], Need::kRequired, observer);
  try {
    return engine.model(names[0], Need::kOptional, observer);
  } catch (const Error& error) {
    if (!is_failed_download(error)) throw;
    return substitute_for(names[0], error, *substitute, engine, reason, observer);
  }
}

bool any_sensevoice_is_at_hand(Engine& engine) {
  return std::ranges::any_of(kSenseVoices, [&](auto name) { return is_at_hand(engine, name); });
}

bool sensevoice_is_refused(Engine& engine) {
  return !any_sensevoice_is_at_hand(engine) && engine.store().was_refused(kSenseVoice);
}

struct Preference {
  bool sensevoice;
  std::string reason;
};

Preference prefer(const Request& request, const LanguageShares& heard) {
  if (const char* option = whisper_option(request))
    return {false, concat(option, " was asked for")};
  if (!request.language.empty()) {
    return {sensevoice_speaks(request.language), "the language is " + request.language};
  }
  if (heard.empty()) return {true, "no other language was heard"};
  // Close languages split their share, so it is their sum that must be sure.
  constexpr double kSure = 0.8;
  double foreign = 0;
  for (const auto& [language, share] : heard) foreign += sensevoice_speaks(language) ? 0 : share;
  const bool sensevoice = foreign < kSure;
  const auto best = std::ranges::max_element(heard, {}, [&](const auto& entry) {
    return sensevoice_speaks(entry.first) == sensevoice ? entry.second : -1;
  });
  return {sensevoice, "the language sounds like " + best->first};
}

const LoadedModel& load_preferred(Engine& engine, const Request& request, Preference& preference,
                                  const Observer& observer) {
  std::string& reason = preference.reason;
  const auto whisper = [&]() -> const LoadedModel& {
    return first_available(engine, whisper_candidates(engine, request), reason, observer);
  };
  if (!preference.sensevoice) return whisper();

  if (any_sensevoice_is_at_hand(engine)) {
    return first_available(engine, {std::begin(kSenseVoices), std::end(kSenseVoices)}, reason,
                           observer);
  }
  if (!engine.store().was_refused(kSenseVoice)) {
    Names whispers = request.normalize_text ? whisper_candidates(engine, request) : Names();
    std::erase_if(whispers, [&](const auto& name) { return !is_at_hand(engine, name); });
    try {
      return engine.model(kSenseVoice, whispers.empty() ? Need::kRequired : Need::kOptional,
                          observer);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kHubRefused) {
        if (whispers.empty() || !is_failed_download(error)) throw;
        return substitute_for(kSenseVoice, error, whispers[0], engine, reason, observer);
      }
    }
  }
  reason = "the hub refuses sensevoice";
  if (!request.normalize_text) {
    fail(ErrorCode::kUnsupported,
         "only sensevoice can leave text unnormalised, and the hub refuses ",
         "it. Leave that option out, or name a SenseVoice file.");
  }
  return whisper();
}

}  // namespace

std::string largest_share(const LanguageShares& shares) {
  return shares.empty()
             ? ""
             : std::ranges::max_element(shares, {}, &LanguageShares::value_type::second)->first;
}

std::string normalize_language(std::string_view code) {
  const std::string language = ascii_lowercase(code.substr(0, code.find_first_of("-_", 1)));
  // The standard's codes for those that Whisper spells in its own way.
  if (language == "jv") return "jw";
  if (language == "nb") return "no";
  if (language == "fil") return "tl";
  return language == "auto" ? "" : language;
}

void check_request(const Request& request, const LoadedModel* model) {
  if (request.list_tokens && (model == nullptr || !model->abilities.can_list_tokens)) {
    fail(ErrorCode::kUnsupported,
         "only SenseVoice and Paraformer list their tokens. Name one of them.");
  }
  if (model == nullptr) return require_language(request.language, whisper_languages(), "Harken");
  require_language(request.language, model->abilities.languages, model->name);
  if (!request.normalize_text && !model->abilities.can_skip_normalization) {
    fail(ErrorCode::kUnsupported, model->name, " always writes punctuation, capitals and digits, ",
         "so its text normalisation (ITN) cannot be turned off. Leave that option out, or use ",
         "sensevoice.");
  }
  const Abilities& can = model->abilities;
  if (!can.has_vocabulary && !request.list_tokens) {
    fail(ErrorCode::kBadModel, model->name,
         " is an early export that has no vocabulary, so it gives ",
         "only token ids. Get the current file with `harken models pull`, or `harken convert`.");
  }
  if (request.translate && !can.can_translate) {
    fail(ErrorCode::kUnsupported, model->name, " cannot translate. Use whisper-small, or another ",
         "multilingual Whisper but turbo.");
  }
  if (!request.prompt.empty() && !can.can_prompt) {
    fail(ErrorCode::kUnsupported, model->name,
         " takes no prompt. Give hotwords, or use a Whisper.");
  }
  if (request.beams > can.most_beams) {
    fail(ErrorCode::kUnsupported, model->name,
         can.most_beams > 1
             ? concat(" searches with at most ", can.most_beams, " beams.")
             : " has no beam search to set. Leave that option out, or use a Whisper.");
  }
}

bool choice_needs_listening(Engine& engine, const Request& request) {
  return request.language.empty() && whisper_option(request) == nullptr &&
         !sensevoice_is_refused(engine);
}

const LoadedModel* find_listener(Engine& engine, const std::string& consequence,
                                 const Observer& observer) {
  try {
    return &engine.model(kTiny, Need::kOptional, observer);
  } catch (const Error& error) {
    if (!is_failed_download(error)) throw;
    for (const char* name : {"whisper-base", kSmall}) {
      if (is_at_hand(engine, name)) return &engine.model(name, Need::kRequired, observer);
    }
    engine.warn_once(consequence, concat(consequence, ": ", error.what()), observer);
    return nullptr;
  }
}

const LoadedModel& choose_model(Engine& engine, const Request& request, const LanguageShares& heard,
                                const Observer& observer) {
  Preference preference = prefer(request, heard);
  if (!preference.sensevoice && !request.normalize_text) {
    fail(ErrorCode::kUnsupported, preference.reason, ", which needs Whisper, and Whisper's text ",
         "normalisation (ITN) cannot be turned off. Leave that option out.");
  }
  const LoadedModel& model = load_preferred(engine, request, preference, observer);
  check_request(request, &model);
  engine.announce(&model, preference.reason, observer);
  return model;
}

}  // namespace harken
