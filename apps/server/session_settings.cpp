#include "server/session_settings.h"

#include <algorithm>
#include <array>
#include <sstream>

namespace harken::server {
namespace {

struct Format {
  Encoding encoding;
  std::string_view name;
  std::string_view beta_name;
  int sample_rate;
};
constexpr std::array<Format, 3> kFormats = {{{Encoding::kPcm16, "audio/pcm", "pcm16", 24000},
                                             {Encoding::kMuLaw, "audio/pcmu", "g711_ulaw", 8000},
                                             {Encoding::kALaw, "audio/pcma", "g711_alaw", 8000}}};

// Null if it is absent. The field itself may be JSON's null.
const Json* field(const Json* object, const char* name) {
  if (object == nullptr || object->is_null()) return nullptr;
  if (!object->is_object()) reject_value(name, std::string("expected an object around ") + name);
  const auto found = object->find(name);
  return found != object->end() ? &*found : nullptr;
}

std::string text_of(const Json& value, const std::string& name) {
  if (!value.is_string() && !value.is_null()) reject_value(name, name + " must be text");
  return value.is_null() ? "" : value.get<std::string>();
}

int number_of(const Json& value, const std::string& name) {
  if (!value.is_number()) reject_value(name, name + " must be a number");
  return static_cast<int>(std::clamp(value.get<double>(), -1e9, 1e9));
}

// One text, or a list of them.
std::vector<std::string> texts_of(const Json& value, const std::string& name) {
  std::vector<std::string> texts;
  for (const Json& entry : value) texts.push_back(text_of(entry, name));
  return texts;
}

void read_format(SessionSettings& settings, const Json& format) {
  const Json* type = format.is_string() ? &format : field(&format, "type");
  const std::string name = type != nullptr ? text_of(*type, "format") : "audio/pcm";
  const auto* found = std::ranges::find_if(
      kFormats, [&](const Format& known) { return known.name == name || known.beta_name == name; });
  if (found == kFormats.end()) {
    reject_value("format", "there is no audio format " + quote(name) +
                               ". Use audio/pcm, audio/pcmu or audio/pcma.");
  }
  const Json* rate = format.is_string() ? nullptr : field(&format, "rate");
  settings.encoding = found->encoding;
  settings.sample_rate = rate && !rate->is_null() ? number_of(*rate, "rate") : found->sample_rate;
  if (settings.sample_rate < 8000 || settings.sample_rate > 192000) {
    reject_value("rate", "the rate must be from 8000 to 192000");
  }
}

void read_transcription(Wishes& wishes, const Json& given) {
  for (const auto& [name, text] :
       {std::pair("language", &wishes.language), std::pair("prompt", &wishes.prompt),
        std::pair("script", &wishes.script)}) {
    if (const Json* value = field(&given, name)) *text = text_of(*value, name);
  }
  if (const Json* value = field(&given, "languages"); value != nullptr && !value->is_null()) {
    const std::vector<std::string> languages = texts_of(*value, "languages");
    wishes.language = languages.size() == 1 ? languages[0] : "auto";
  }
  for (const char* name : {"keywords", "hotwords"}) {
    const Json* value = field(&given, name);
    if (value == nullptr) continue;
    wishes.hotwords.clear();
    for (const std::string& entry : texts_of(*value, name)) wishes.hotwords += entry + '\n';
  }
  if (const Json* value = field(&given, "itn")) {
    if (!value->is_boolean()) reject_value("itn", "itn must be true or false");
    wishes.itn = value->get<bool>();
  }
}

}  // namespace

SessionSettings SessionSettings::updated(const Json& session) const {
  SessionSettings settings = *this;
  const Json* type = field(&session, "type");
  if (type != nullptr && *type != "transcription") {
    reject_value("session.type",
                 "this server only transcribes. Set the type to \"transcription\".");
  }
  const Json* input = field(field(&session, "audio"), "input");
  const auto either = [&](const char* name, const char* beta_name) {
    const Json* value = field(input, name);
    return value != nullptr ? value : field(&session, beta_name);
  };
  if (const Json* format = either("format", "input_audio_format")) read_format(settings, *format);
  if (const Json* given = either("transcription", "input_audio_transcription")) {
    read_transcription(settings.wishes, *given);
    if (const Json* model = field(given, "model")) settings.named_model = text_of(*model, "model");
  }
  // OpenAI's has no VAD, so its clients wait for one item for each commit.
  if (settings.named_model != named_model && settings.named_model == "gpt-live-transcribe") {
    settings.detects_turns = false;
  }
  if (const Json* turns = either("turn_detection", "turn_detection")) {
    settings.detects_turns = !turns->is_null();
    const Json* pause = field(turns, "silence_duration_ms");
    if (pause != nullptr && !pause->is_null()) {
      settings.pause_ms = std::clamp(number_of(*pause, "silence_duration_ms"), 300, 10000);
    }
  }
  return settings;
}

Json SessionSettings::json(const std::string& id, const std::string& model, bool is_beta) const {
  const Format& format = *std::ranges::find(kFormats, encoding, &Format::encoding);
  Json keywords = Json::array();
  std::istringstream lines(wishes.hotwords);
  for (std::string line; std::getline(lines, line);) keywords.push_back(line);
  const Json transcription = {
      {"model", model},
      {"language", wishes.language.empty() ? Json() : Json(wishes.language)},
      {"prompt", wishes.prompt},
      {"keywords", keywords}};
  const Json turns =
      detects_turns ? Json{{"type", "server_vad"}, {"silence_duration_ms", pause_ms}} : Json();
  Json session = {{"id", id}, {"object", "realtime.transcription_session"}};
  if (is_beta) {
    session["input_audio_format"] = format.beta_name;
    session["input_audio_transcription"] = transcription;
    session["turn_detection"] = turns;
  } else {
    session["type"] = "transcription";
    session["audio"]["input"] = {{"format", {{"type", format.name}, {"rate", sample_rate}}},
                                 {"transcription", transcription},
                                 {"turn_detection", turns}};
  }
  return session;
}

}  // namespace harken::server
