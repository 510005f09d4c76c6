// The tokens that come before those which Whisper writes.
#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "models/runner.h"
#include "models/whisper/config.h"

namespace harken {

// The model must outlive it.
class Prompter {
 public:
  explicit Prompter(const WhisperDescription& model) : model_(model) {}

  // Only text tokens, whatever the text spells.
  std::vector<int> encode(std::string_view text);

  // The start token, the language and the task.
  std::vector<int> instructions(const Request& request, std::string_view language,
                                bool with_times) const;

  // What the model is to take for the text before the window, behind its marker; or nothing. Of too
  // long a text it is the end, from a whole character on.
  std::vector<int> context(const Request& request, std::string_view language);

 private:
  void encode_piece(std::vector<int>& tokens, std::string_view piece) const;

  const WhisperDescription& model_;
  std::unordered_map<std::string_view, int> ids_;  // filled at first use
  std::string last_text_;
  std::vector<int> last_context_;
};

// "This is a sentence in Mandarin." After it Whisper punctuates its Chinese.
inline constexpr std::string_view kChineseExample = "以下是普通话的句子。";

inline bool writes_chinese(const Request& request, std::string_view language) {
  return !request.translate && (language == "zh" || language == "yue");
}

}  // namespace harken
