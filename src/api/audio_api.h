// What a harken_audio is.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "audio/audio_source.h"
#include "harken.h"

struct harken_audio {
  std::string name;
  // The audio is opened before it meets a model's log, so its warnings wait here.
  std::vector<std::string> warnings;
  harken::Observer observer = {
      .on_log = [this](harken::LogLevel, const std::string& text) { warnings.push_back(text); }};
  std::unique_ptr<harken::AudioSource> source;
  std::span<const float> samples;  // in place of a source, if they need no converting
  bool transcribed = false;
};
