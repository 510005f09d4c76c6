// The chains are those of OpenCC's tw2s, s2tw and s2hk.
#include "text/script.h"

#include <algorithm>
#include <unordered_set>

#include <opencc/Conversion.hpp>
#include <opencc/ConversionChain.hpp>
#include <opencc/Converter.hpp>
#include <opencc/DictGroup.hpp>
#include <opencc/Lexicon.hpp>
#include <opencc/MaxMatchSegmentation.hpp>
#include <opencc/TextDict.hpp>

#include "text/opencc_dictionaries.h"
#include "text/unicode.h"
#include "text/words.h"

namespace harken {
namespace {

struct Entry {
  std::string_view key;
  std::string_view usual;
  bool may_stay;  // the key is right in both scripts
};

// Leaves out conversions into the rare characters beyond U+FFFF, which few fonts have; Cantonese
// would be full of them. The rest keep their length, which convert_script() relies on.
std::vector<Entry> read_entries(std::string_view text) {
  std::vector<Entry> entries;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::string_view key = line.substr(0, line.find('\t'));
    const std::string_view values = line.substr(key.size() + 1);
    const std::string_view usual = values.substr(0, values.find(' '));
    const std::u32string characters = code_points(usual);
    if (characters.size() == code_points(key).size() && std::ranges::max(characters) <= 0xFFFF) {
      entries.push_back({key, usual, values.find(key) != std::string_view::npos});
    }
  }
  return entries;
}

opencc::DictPtr dictionary(std::vector<Entry> entries) {
  std::ranges::sort(entries, {}, &Entry::key);
  const auto lexicon = std::make_shared<opencc::Lexicon>();
  for (const Entry& entry : entries) {
    lexicon->Add(opencc::DictEntryFactory::New(std::string(entry.key), std::string(entry.usual)));
  }
  return std::make_shared<opencc::TextDict>(lexicon);
}

opencc::DictPtr dictionary(std::string_view text) { return dictionary(read_entries(text)); }

opencc::DictPtr either(const opencc::DictPtr& first, const opencc::DictPtr& second) {
  return std::make_shared<opencc::DictGroup>(std::list{first, second});
}

opencc::Converter converter(const opencc::DictPtr& phrases, const opencc::DictPtr& first,
                            const opencc::DictPtr& second) {
  const std::list steps = {std::make_shared<opencc::Conversion>(first),
                           std::make_shared<opencc::Conversion>(second)};
  return {"", std::make_shared<opencc::MaxMatchSegmentation>(phrases),
          std::make_shared<opencc::ConversionChain>(steps)};
}

// The characters that only one script has.
class OwnCharacters {
 public:
  explicit OwnCharacters(std::string_view dictionary) {
    for (const Entry& entry : read_entries(dictionary)) {
      if (!entry.may_stay) characters_.insert(code_points(entry.key).front());
    }
    // OpenCC takes these for Traditional, but names and Cantonese use them in both scripts.
    for (const char32_t c : {U'吒', U'甯', U'捱'}) characters_.erase(c);
  }

  bool appear_in(std::string_view text) const {
    return std::ranges::any_of(code_points(text),
                               [&](char32_t c) { return characters_.contains(c); });
  }

 private:
  std::unordered_set<char32_t> characters_;
};

bool has_simplified(std::string_view text) {
  static const OwnCharacters kOwn(kSTCharacters);
  return kOwn.appear_in(text);
}

bool has_traditional(std::string_view text) {
  static const OwnCharacters kOwn(kTSCharacters);
  return kOwn.appear_in(text);
}

bool has_writing(std::string_view text, Writing writing) {
  return std::ranges::any_of(code_points(text),
                             [&](char32_t c) { return writing_of(c) == writing; });
}

std::string to_traditional(const std::string& text, bool cantonese) {
  if (has_traditional(text) && !has_simplified(text)) return text;
  static const opencc::DictPtr kPhrases = dictionary(kSTPhrases);
  static const opencc::DictPtr kAll = either(kPhrases, dictionary(kSTCharacters));
  static const opencc::Converter kHongKong = converter(kPhrases, kAll, dictionary(kHKVariants));
  static const opencc::Converter kTaiwan = converter(kPhrases, kAll, dictionary(kTWVariants));
  // The phrases are only recognised when all of their characters are Simplified.
  return (cantonese ? kHongKong : kTaiwan).Convert(to_simplified(text));
}

}  // namespace

std::string to_simplified(const std::string& text) {
  if (!has_writing(text, Writing::kHan) || !has_traditional(text)) return text;
  static const opencc::Converter kConverter = [] {
    // Whisper mixes the scripts, so 么 is far more often Simplified than Taiwan's form of 幺.
    std::vector<Entry> variants = read_entries(kTWVariantsRev);
    std::erase_if(variants, [](const Entry& entry) { return has_simplified(entry.key); });
    const opencc::DictPtr phrases = dictionary(kTSPhrases);
    return converter(phrases, either(dictionary(kTWVariantsRevPhrases), dictionary(variants)),
                     either(phrases, dictionary(kTSCharacters)));
  }();
  return kConverter.Convert(text);
}

void convert_script(Segment& segment, Script script) {
  if (segment.language == "ja" || segment.language == "ko" ||
      !has_writing(segment.text, Writing::kHan) || has_writing(segment.text, Writing::kKana)) {
    return;
  }
  const auto convert = [&](const std::string& text) {
    return script == Script::kSimplified ? to_simplified(text)
                                         : to_traditional(text, segment.language == "yue");
  };
  segment.text = convert(segment.text);

  // A character's form depends on its neighbours, so the words are converted as one text.
  const std::u32string converted = code_points(convert(join_words(segment.words)));
  size_t position = 0;
  for (Word& word : segment.words) {
    if (word.space_before && position > 0) ++position;
    const size_t length = code_points(word.text).size();
    word.text = encode_utf8(converted.substr(position, length));
    position += length;
  }
}

}  // namespace harken
