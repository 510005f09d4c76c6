// The header of Whisper's 8-bit copy, which holds its settings too, through to a run of the model.
#include "fuzz/models.h"

namespace harken::fuzz {
namespace {

Safetensors copy;

}  // namespace

std::vector<std::string> prepare() {
  seed::write_whisper(scratch("seeded"), kLeastWhisper);
  prepare_recognizer(scratch("seeded"), {.int8_copy = scratch("copy")}, {});
  copy = Safetensors(scratch("copy"));
  return {copy.header};
}

bool parse(std::string_view input) {
  copy.save_with(input, scratch("input"));
  return loads_and_runs(scratch("input"));
}

}  // namespace harken::fuzz
