// What a Whisper folder says about its model, beside the weights.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace harken {

// Every language that the published models know, in the order of their tokens.
std::span<const std::string_view> whisper_languages();

struct WhisperStack {
  int layers = 0;
  int hidden = 0;
  int positions = 0;
};

// A head of the decoder's cross-attention.
struct AttentionHead {
  int layer = 0;
  int head = 0;
};

struct WhisperConfig {
  static constexpr int kHeadWidth = 64;
  static constexpr int kTimeTokens = 1501;
  static constexpr int kSamplesPerRow = 320;  // of the encoder, and per step of the time tokens

  int width = 0;
  int mels = 0;
  int vocabulary = 0;
  WhisperStack encoder;
  WhisperStack decoder;
  bool tied_head = true;

  int end_token = 0;
  int translate_token = 0;
  std::vector<std::string> languages;  // from start_token() + 1 on; none in an English-only model
  std::vector<int> suppressed;
  std::vector<int> suppressed_first;
  std::vector<AttentionHead> alignment_heads;  // those that follow the speech; at least one

  // Set in seeded models alone, whose random weights never end a sentence.
  double tokens_per_second = 0;

  int start_token() const { return end_token + 1; }
  int transcribe_token() const { return translate_token + 1; }
  int context_token() const { return translate_token + 3; }
  int no_speech_token() const { return translate_token + 4; }
  int no_times_token() const { return translate_token + 5; }
  int first_time_token() const { return translate_token + 6; }
  int64_t window_samples() const { return int64_t{encoder.positions} * kSamplesPerRow; }
  // The models whose decoder was cut short, as turbo's was, were then trained to transcribe alone.
  bool can_translate() const { return !languages.empty() && decoder.layers >= encoder.layers; }
};

// The bytes of the tokens below the end token.
struct WhisperVocabulary {
  std::string bytes;
  std::vector<int32_t> offsets = {0};  // one more than there are tokens

  std::string_view operator[](int id) const {
    return std::string_view(bytes).substr(offsets[id], offsets[id + 1] - offsets[id]);
  }
};

// The character that spells each byte in a vocabulary file.
char32_t spell_byte(uint8_t byte);

struct WhisperDescription {
  WhisperConfig config;
  WhisperVocabulary vocabulary;
};

// Throws kFile or kBadModel.
WhisperDescription read_whisper_description(const Path& folder);

std::string serialize(const WhisperConfig& config);
// Throws kBadModel, naming `source`.
WhisperConfig deserialize_whisper_config(const std::string& text, const Path& source);

}  // namespace harken
