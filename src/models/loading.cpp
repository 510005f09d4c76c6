#include "models/loading.h"

#include <algorithm>

#include "base/host.h"
#include "models/foreign_files.h"
#include "models/paraformer/network.h"
#include "models/sensevoice.h"
#include "models/whisper/runner.h"
#include "weights/safetensors.h"

namespace harken {
namespace {

// A count that the back end will refuse does no harm here.
int loading_threads(const LoadOptions& options) {
  const int cores = usable_cores();
  return options.threads > 0 ? std::min(options.threads, cores) : cores;
}

RecognizerLoader prepare_gguf(const Path& path, const LoadOptions& options) {
  const Gguf file(path, refuse_foreign_gguf);
  const bool is_paraformer = file.text("general.architecture") == kParaformerArchitecture;
  if (!options.timestamps) {
    fail(ErrorCode::kUnsupported, in_quotes(path), " is a ",
         is_paraformer ? "Paraformer" : "SenseVoice",
         " model, which has no timestamp tokens to turn off. Leave that option out.");
  }
  ThreadPool pool(loading_threads(options));
  if (is_paraformer) {
    return [source = std::make_shared<const ParaformerSource>(file, options.precision, pool)](
               Ops& ops) { return load_paraformer(ops, *source); };
  }
  return [source = std::make_shared<const SenseVoiceSource>(file, options.precision, pool)](
             Ops& ops) { return load_sensevoice(ops, *source); };
}

RecognizerLoader prepare_whisper(WhisperSource source, const LoadOptions& options) {
  if (options.precision == Precision::kFast && !source.is_copy) {
    ThreadPool pool(loading_threads(options));
    round_whisper(source, pool);
  }
  return [source = std::make_shared<const WhisperSource>(std::move(source)), options](Ops& ops) {
    return load_whisper(ops, *source, options.precision, options.timestamps);
  };
}

}  // namespace

RecognizerLoader prepare_recognizer(const Path& path, const LoadOptions& options,
                                    const Observer& observer) {
  if (is_folder(path)) {
    refuse_checkpoint_folder(path);
    const bool copied = options.precision == Precision::kFast && !options.int8_copy.empty();
    return prepare_whisper(copied ? open_whisper_through_copy(path, options.int8_copy, observer)
                                  : open_whisper_folder(path),
                           options);
  }
  const MappedFile file(path);
  if (file.text().starts_with(kGgufMagic)) return prepare_gguf(path, options);
  if (file.bytes().empty()) refuse_model(path, "it is empty. ", kTruncatedRemedy);
  if (!looks_like_safetensors(file.text())) refuse_foreign_file(path, file.text());

  WhisperSource copy = open_whisper_copy(path);
  if (options.precision == Precision::kExact) {
    fail(ErrorCode::kUnsupported, in_quotes(path),
         " is an 8-bit copy, which cannot run at exact precision. Name the model's own folder.");
  }
  return prepare_whisper(std::move(copy), options);
}

}  // namespace harken
