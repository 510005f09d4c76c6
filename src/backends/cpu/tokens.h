// From logits to probabilities and ids: the operations of these names in Ops and DecoderOps.
#pragma once

#include "backends/cpu/linear.h"
#include "backends/cpu/machine.h"
#include "backends/decoder_ops.h"

namespace harken::cpu {

void softmax(Machine& machine, Matrix out, Matrix logits, int first);

void top_tokens(Machine& machine, TopTokens* out, Matrix in, const PanelLinear& head,
                const uint8_t* allowed, int count);

void choose_tokens(Machine& machine, Hypothesis* hypotheses, DecoderRow* rows, Matrix logits,
                   const TokenRules& rules);

void search_tokens(Machine& machine, Search* searches, DecoderRow* rows, int beams, Matrix logits,
                   const TokenRules& rules);

}  // namespace harken::cpu
