// What a harken_result is.
#pragma once

#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "harken.h"
#include "text/transcript.h"

namespace harken {

// A segment as C sees it. It points into the Segment.
class SegmentView {
 public:
  explicit SegmentView(const Segment& segment);
  SegmentView(SegmentView&&) = default;

  const harken_segment* get() const { return &segment_; }

 private:
  std::vector<harken_word> words_;
  std::vector<const harken_word*> word_pointers_;
  harken_segment segment_;
};

}  // namespace harken

struct harken_result {
  explicit harken_result(harken::Transcript from);

  const harken::Transcript source;
  const harken_transcript transcript;
  std::vector<harken::SegmentView> segments;
  std::vector<harken_token> tokens;
  mutable std::mutex mutex;
  mutable std::list<std::string> formatted;  // each distinct text that has been handed out
};
