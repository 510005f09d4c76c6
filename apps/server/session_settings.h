// A Realtime transcription session's configuration, in the protocol's present form and its beta.
#pragma once

#include "server/wire_audio.h"
#include "server/wishes.h"

namespace harken::server {

struct SessionSettings {
  Encoding encoding = Encoding::kPcm16;
  int sample_rate = 24000;
  std::string named_model;  // by the client, who gets the loaded one whatever it names
  bool detects_turns = true;
  int pause_ms = 800;
  Wishes wishes;

  bool operator==(const SessionSettings&) const = default;

  // With what `session` sets. Throws an ApiError.
  SessionSettings updated(const Json& session) const;
  Json json(const std::string& id, const std::string& model, bool is_beta) const;
};

}  // namespace harken::server
