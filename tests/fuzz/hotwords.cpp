// A list of hotwords, through to a walk of its table.
#include "text/hotwords.h"

#include <cmath>

#include "fuzz/fuzzer.h"
#include "text/unicode.h"

namespace harken::fuzz {

std::vector<std::string> prepare() {
  return {"\uFEFFNew  York\r\n攻势：3，達摩院\u3000、Zoe\u0308,a : 0.5\tb\t4\rJohn 3:16:1"};
}

bool parse(std::string_view input) try {
  static const std::vector<std::string> pieces = {"",  "a",  " a",   "ab",       " New",    "York",
                                                  ".", "攻", "势很", "\xE6\x94", "\xBB\xE5"};
  static const HotwordVocabulary vocabulary(pieces, {.letter = 1, .syllable = 2, .most = 8});
  const Hotwords hotwords(input, "the list");
  for (const auto& [text, weight] : hotwords.entries()) {
    require(is_utf8(text) && code_points(text).size() <= Hotwords::kMostCharacters && weight > 0 &&
                weight <= Hotwords::kMostWeight,
            "an entry is beyond the limits: " + text);
  }
  const HotwordTable& table = hotwords.table(vocabulary);
  for (int state = 0; state < table.states.size(); ++state) {
    for (int token = 0; token < pieces.size(); ++token) {
      const HotwordStep step = hotword_step(table.steps(), state, token);
      require(step.state >= 0 && step.state < table.states.size() && std::isfinite(step.bonus),
              "a step leaves the table");
    }
  }
  return true;
} catch (const Error& error) {
  check_refusal(error, {ErrorCode::kInvalidArgument});
  return false;
}

}  // namespace harken::fuzz
