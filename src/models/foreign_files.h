// Files that look like Harken's but are for other programs. Each is refused by name, with what to
// get instead. These throw kBadModel.
#pragma once

#include <string_view>

#include "weights/gguf.h"

namespace harken {

// Returns only for FunASR's SenseVoice and Paraformer. It needs only the file's settings.
void refuse_foreign_gguf(const Gguf& file);

// Returns unless the folder holds one of FunASR's PyTorch checkpoints.
void refuse_checkpoint_folder(const Path& folder);

// For a file that is neither GGUF nor safetensors.
[[noreturn]] void refuse_foreign_file(const Path& path, std::string_view bytes);

}  // namespace harken
