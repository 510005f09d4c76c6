// Transcripts as OpenAI's objects, with Harken's tags as extra fields.
#pragma once

#include "harken.hpp"
#include "server/api_error.h"

namespace harken::server {

// Adds `language`, `emotion` and `event`, each null if the model gives none.
void add_tags(Json& object, const harken_segment& segment);
// The same for a whole transcript: those that last longest.
void add_tags(Json& object, const Result& result);

// Adds an entry to OpenAI's list of the languages that were heard, unless that has it.
void add_language(Json& languages, const harken_segment& segment);

// `offset_seconds` is added to the times.
Json words_json(const harken_segment& segment, double offset_seconds = 0);
Json segment_json(const harken_segment& segment, size_t id, bool with_words);

struct Detail {
  bool is_translation = false;
  bool words = false;
};

// The `verbose_json` format.
Json verbose_json(const Result& result, const Detail& detail);

}  // namespace harken::server
