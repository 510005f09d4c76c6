#include "text/hotwords.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "text/hotword_cells.h"
#include "text/script.h"
#include "text/unicode.h"

namespace harken {
namespace {

// The table grows with the characters: a million took 9 s and 500 MB.
constexpr size_t kMostCharactersInAll = 150000;

void check_encoding(std::string_view list, const std::string& source_name) {
  const auto refuse = [&](const char* cause) {
    fail(ErrorCode::kInvalidArgument, source_name, cause, " Save the hotwords as UTF-8 text.");
  };
  if (list.starts_with("\xFF\xFE") || list.starts_with("\xFE\xFF")) refuse(" is in UTF-16.");
  if (list.find('\0') != std::string_view::npos) {
    refuse(" has zero bytes, so it is in UTF-16 or is not text.");
  }
  if (!is_utf8(list))
    refuse(" is not UTF-8; it may be in a code page such as GBK or Windows-1252.");
}

// Files that were joined have byte order marks within them too.
std::string tidy(std::u32string text) {
  std::erase(text, U'\uFEFF');
  const std::string clean = clean_text(encode_utf8(text));
  // Ordering a run of marks takes the square of its length. Composing joins at most four
  // characters, of at most four bytes each, so a longer text will be refused anyway.
  return clean.size() > 16 * Hotwords::kMostCharacters ? clean : compose(clean);
}

// What follows the last colon or tab is a weight if it is a number.
Hotword parse_entry(const std::u32string& entry, const std::string& source_name, size_t line) {
  const auto refuse = [&](const auto&... parts) {
    fail(ErrorCode::kInvalidArgument, source_name, ", line ", line, ": ", parts...);
  };
  Hotword hotword = {tidy(entry)};
  if (code_points(hotword.text).size() > Hotwords::kMostCharacters) {
    refuse("a hotword has more than ", Hotwords::kMostCharacters,
           " characters. Separate hotwords with commas or lines.");
  }
  const size_t mark = entry.find_last_of(U":：\t", entry.find_last_not_of(U" \t"));
  if (mark == std::u32string::npos) return hotword;
  const std::string text = tidy(entry.substr(0, mark));
  const std::string number = tidy(entry.substr(mark + 1));
  float weight = 0;
  const char* end = number.data() + number.size();
  if (text.empty() || number.empty() ||
      number.find_first_not_of("-.0123456789") != std::string::npos ||
      std::from_chars(number.data(), end, weight).ptr != end) {
    return hotword;
  }
  if (!(weight > 0 && weight <= Hotwords::kMostWeight)) {
    refuse("the weight of \"", text, "\" is ", number, ", but must be above 0 and at most ",
           Hotwords::kMostWeight, ". If that number is part of the hotword, add \":1\".");
  }
  return {text, weight};
}

}  // namespace

Hotwords::Hotwords(std::string_view list, const std::string& source_name) {
  if (list.size() > kMostBytes) {
    fail(ErrorCode::kInvalidArgument, source_name, " is larger than ", kMostBytes >> 20,
         " MB. Give a list of hotwords, at most ", kMostEntries, " of them.");
  }
  check_encoding(list, source_name);
  const std::u32string text = code_points(list);
  size_t line = 1;
  size_t characters = 0;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(U"\r\n", start), text.size());
    for (const std::u32string& entry : hotword_cells(text.substr(start, end - start))) {
      Hotword hotword = parse_entry(entry, source_name, line);
      characters += code_points(hotword.text).size();
      if (characters > kMostCharactersInAll) {
        fail(ErrorCode::kInvalidArgument, source_name, " has more than ", kMostCharactersInAll,
             " characters. Give words and short phrases, not sentences.");
      }
      if (has_words(hotword.text)) entries_.push_back(std::move(hotword));
      if (entries_.size() > kMostEntries) {
        fail(ErrorCode::kInvalidArgument, source_name, " has more than ", kMostEntries,
             " hotwords. Keep those that the model gets wrong.");
      }
    }
    if (text[end] == '\n' || (text[end] == '\r' && text[end + 1] != '\n')) ++line;
    start = end + 1;
  }
}

const HotwordTable& Hotwords::table(const HotwordVocabulary& vocabulary) const {
  const std::lock_guard lock(mutex_);
  auto found = tables_.find(vocabulary.serial());
  if (found == tables_.end()) {
    // The models write Simplified, but the characters as typed may be Japanese.
    std::vector<Hotword> spellings = entries_;
    for (const Hotword& hotword : entries_) {
      std::string simplified = to_simplified(hotword.text);
      if (simplified != hotword.text) spellings.push_back({std::move(simplified), hotword.weight});
    }
    found = tables_.emplace(vocabulary.serial(), compile_hotwords(spellings, vocabulary)).first;
  }
  return found->second;
}

}  // namespace harken
