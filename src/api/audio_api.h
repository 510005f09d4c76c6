// What a harken_audio is.
#pragma once

#include <exception>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "audio/audio_source.h"
#include "harken.h"

struct harken_audio {
  std::string name;
  // The audio is opened before it meets a model's log, so what it has to say waits here.
  std::vector<std::pair<harken::LogLevel, std::string>> messages;
  harken::Observer observer = {.on_log = [this](harken::LogLevel level, const std::string& text) {
    messages.emplace_back(level, text);
  }};
  harken::AudioSides sides;
  std::span<const float> samples;  // in place of any side, if they need no converting
  bool is_split = false;
  bool transcribed = false;
  std::exception_ptr failure;  // of its transcription
};
