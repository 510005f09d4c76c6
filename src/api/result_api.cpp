#include "api/result_api.h"

#include "api/boundary.h"
#include "text/formats.h"

using namespace harken;

SegmentView::SegmentView(const Segment& segment) {
  words_.reserve(segment.words.size());
  for (const Word& word : segment.words) {
    words_.push_back({word.start_seconds, word.end_seconds, word.text.c_str(), word.probability,
                      word.space_before ? 1 : 0});
    word_pointers_.push_back(&words_.back());
  }
  segment_ = {segment.start_seconds,    segment.end_seconds,     segment.text.c_str(),
              segment.language.c_str(), segment.emotion.c_str(), segment.event.c_str(),
              word_pointers_.data(),    word_pointers_.size(),   segment.channel};
}

harken_result::harken_result(Transcript from)
    : source(std::move(from)),
      transcript{source.text.c_str(),
                 source.model.c_str(),
                 source.device.c_str(),
                 source.language.c_str(),
                 source.duration_seconds,
                 source.segments.size(),
                 static_cast<uint64_t>(source.token_count)},
      segments(source.segments.begin(), source.segments.end()) {
  tokens.reserve(source.tokens.size());
  for (const Token& token : source.tokens) tokens.push_back({token.id, token.piece.c_str()});
}

namespace {

CueOptions cue_options(const harken_cue_options* options) {
  const harken_cue_options given = complete(options);
  CueOptions cues;
  if (given.max_seconds != 0) cues.most_seconds = given.max_seconds;
  if (given.max_lines != 0) cues.most_lines = given.max_lines;
  if (given.line_length != 0) cues.line_length = given.line_length;
  if (given.cjk_line_length != 0) cues.cjk_line_length = given.cjk_line_length;
  check_cue_options(cues);
  return cues;
}

}  // namespace

const harken_transcript* harken_result_transcript(const harken_result* result) {
  return result != nullptr ? &result->transcript : nullptr;
}

const harken_segment* harken_result_segment(const harken_result* result, size_t index) {
  return result != nullptr && index < result->segments.size() ? result->segments[index].get()
                                                              : nullptr;
}

const harken_token* harken_result_token(const harken_result* result, size_t index) {
  return result != nullptr && index < result->tokens.size() ? &result->tokens[index] : nullptr;
}

harken_status harken_result_format(const harken_result* result, const char* format,
                                   const char** text) {
  return harken_result_format_cues(result, format, nullptr, text);
}

harken_status harken_result_format_cues(const harken_result* result, const char* format,
                                        const harken_cue_options* options, const char** text) {
  return guarded([&] {
    *required(text, "the output") = nullptr;
    std::string formatted = format_transcript(required(result, "result")->source,
                                              required(format, "format"), cue_options(options));
    const std::lock_guard lock(result->mutex);
    const auto known = std::ranges::find(result->formatted, formatted);
    *text =
        (known != result->formatted.end() ? *known
                                          : result->formatted.emplace_back(std::move(formatted)))
            .c_str();
  });
}

harken_status harken_check_format(const char* format, const harken_cue_options* options) {
  return guarded([&] {
    check_format(required(format, "format"));
    cue_options(options);
  });
}

void harken_result_free(harken_result* result) { delete result; }
