#include "models/whisper/parameters.h"

#include "models/front_end.h"

namespace harken {
namespace {

std::vector<uint8_t> token_bans(const WhisperConfig& config) {
  std::vector<uint8_t> bans(config.vocabulary);
  for (const int id : config.suppressed) bans[id] |= TokenRules::kNever;
  for (const int id : config.suppressed_first) bans[id] |= TokenRules::kNotFirst;
  bans[config.start_token()] |= TokenRules::kNever;
  for (int id = config.translate_token; id < config.first_time_token(); ++id) {
    bans[id] |= TokenRules::kNever;
  }
  return bans;
}

}  // namespace

WhisperParameters::WhisperParameters(Ops& ops, const WhisperSource& source, Precision precision,
                                     bool timestamps)
    : ops(ops),
      config(source.description.config),
      store(ops),
      weights(load_whisper_weights(store, source, precision)),
      filter_bank(ops.load_filter_bank(whisper_filter_bank(config.mels))),
      rules{.bans = store.array<uint8_t>(token_bans(config)),
            .vocabulary = config.first_time_token() + WhisperConfig::kTimeTokens,
            .end = config.end_token,
            .first_time = config.first_time_token(),
            .with_times = timestamps ? 1 : 0},
      sound_bytes(ops.decoder().sound_cache_bytes(config.encoder.positions, config.width)),
      text_bytes(ops.decoder().cache_bytes(config.decoder.positions, config.width)) {}

CacheSection WhisperParameters::sound_section(int layer) const {
  return {layer * sound_bytes, config.encoder.positions};
}

CacheSection WhisperParameters::text_section(int layer) const {
  return {layer * text_bytes, config.decoder.positions};
}

}  // namespace harken
