// Reading Paraformer's tokens into text. A piece that ends in "@@" runs on into the next.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "models/token_head.h"

namespace harken {

// What each piece adds to the text. Spaces fall only after Latin words, and single letters in a row
// become one word in capitals. Pieces such as </s> and <unk> add nothing.
std::vector<std::string> spell_paraformer_pieces(std::span<const std::string_view> pieces);

// Answers a task from its tokens' rows, and the weights that TokenMixes made them from.
void read_paraformer_rows(Task& task, std::span<const TopTokens> rows,
                          std::span<const float> alphas, std::span<const std::string> vocabulary,
                          TokenHead& head);

}  // namespace harken
