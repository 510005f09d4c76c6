// Reading the rows of SenseVoice's CTC head into text.
#pragma once

#include <span>

#include "models/token_head.h"
#include "text/ctc.h"

namespace harken {

// Answers a task from its rows, the queries' included.
void read_sensevoice_rows(Task& task, std::span<const TopTokens> rows,
                          const CtcVocabulary& vocabulary, TokenHead& head);

}  // namespace harken
