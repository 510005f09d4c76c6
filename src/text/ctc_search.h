// The best path through a CTC head's rows, once hotwords have had their say.
#pragma once

#include <span>
#include <vector>

#include "backends/device_data.h"
#include "text/hotword_table.h"

namespace harken {

// An id for each row, which is one of its TopTokens::kCapacity best or the blank. Where no hotword
// is completed, it is the best.
std::vector<int> search_ctc(std::span<const TopTokens> rows, const HotwordTable& hotwords);

// The same where every row is a token of its own, so that there is no blank and repeats count.
std::vector<int> search_rows(std::span<const TopTokens> rows, const HotwordTable& hotwords);

}  // namespace harken
