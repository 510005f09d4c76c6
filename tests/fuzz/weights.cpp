// A whole GGUF or safetensors file, as far as its tensors.
#include "fuzz/fuzzer.h"
#include "seed/gguf_writer.h"
#include "seed/seeded_tensor.h"

namespace harken::fuzz {
namespace {

void read_values(const TensorSet& tensors) {
  for (const char* name : {"a", "b"}) {
    if (tensors.contains(name)) tensors.get(name).floats();
  }
}

}  // namespace

std::vector<std::string> prepare() {
  const PendingTensor plain = seed::fixed_tensor("a", {1, 2, 3});
  seed::GgufWriter gguf;
  gguf.set("general.alignment", 32U);
  gguf.set("text", "small");
  gguf.set_real("real", 0.5F);
  gguf.set("numbers", std::vector<int32_t>{1, 2});
  gguf.set("texts", std::vector<std::string>{"a", "", "語"});
  gguf.add(plain);
  gguf.add(seed::seeded_tensor(1, "b", TensorType::kQ8_0, {2, 32}, {}));
  gguf.write(scratch("gguf"));
  write_safetensors(scratch("safetensors"), {{"format", "pt"}},
                    {plain, seed::seeded_tensor(1, "b", TensorType::kF16, {2, 3}, {})});
  return {contents(scratch("gguf")), contents(scratch("safetensors"))};
}

bool parse(std::string_view input) try {
  const Path path = scratch("input");
  save(path, {input});
  if (input.starts_with(kGgufMagic)) {
    read_values(Gguf(path).tensors());
  } else {
    TensorSet tensors(path);
    read_safetensors(path, tensors);
    read_values(tensors);
  }
  return true;
} catch (const Error& error) {
  check_refusal(error, {ErrorCode::kBadModel});
  return false;
}

}  // namespace harken::fuzz
