// Words and phrases that a user expects to hear.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "text/hotword_table.h"

namespace harken {

// Threads may share it.
class Hotwords {
 public:
  static constexpr size_t kMostBytes = size_t{1} << 20;
  static constexpr size_t kMostEntries = 10000;
  static constexpr size_t kMostCharacters = 100;  // in one entry
  static constexpr int kMostWeight = 10;

  // `list` is UTF-8. Lines and commas (also ， and 、) separate its entries, and each may end in a
  // weight: "Harken:2". Throws kInvalidArgument, with a message that begins with `source_name`.
  Hotwords(std::string_view list, const std::string& source_name);

  const std::vector<Hotword>& entries() const { return entries_; }
  bool empty() const { return entries_.empty(); }

  // Compiled at the first call for each vocabulary, and valid as long as this object.
  const HotwordTable& table(const HotwordVocabulary& vocabulary) const;

 private:
  std::vector<Hotword> entries_;
  mutable std::mutex mutex_;
  mutable std::map<uint64_t, HotwordTable> tables_;
};

}  // namespace harken
