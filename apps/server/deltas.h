// OpenAI's deltas can only add text, while a partial text may revise the one before. So a word is
// sent once two partials have agreed on it, and is never sent again.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace harken::server {

class Deltas {
 public:
  // Both give what to add, which may be nothing. After a final, the next utterance follows on.
  std::string after_partial(std::string_view text);
  std::string after_final(std::string_view text);
  // What stands between the last utterance and one with this text.
  std::string separator_before(std::string_view text) const;

 private:
  std::string send_until(const std::vector<std::string>& words, size_t end);

  std::vector<std::string> previous_;
  size_t sent_ = 0;
  bool wants_space_ = false;  // before the first word of the next utterance
};

}  // namespace harken::server
