#include "models/loading.h"

#include <algorithm>

#include "base/host.h"
#include "models/fsmn_vad.h"
#include "models/sensevoice.h"
#include "models/whisper/runner.h"
#include "weights/safetensors.h"

namespace harken {
namespace {

constexpr const char* kWhatWorks =
    "Harken runs FunASR's SenseVoice GGUF files and Whisper folders in the Hugging Face layout; "
    "`harken models` lists those that it can download.";

// A count that the back end will refuse does no harm here.
int loading_threads(const LoadOptions& options) {
  const int cores = usable_cores();
  return options.threads > 0 ? std::min(options.threads, cores) : cores;
}

RecognizerLoader prepare_gguf(const Path& path, const LoadOptions& options) {
  const Gguf file(path);
  const std::string_view kind = file.text("general.architecture");
  if (kind == kVadArchitecture) {
    refuse_model(path, "it is the VAD, which finds speech but writes no text. Give it as the VAD.");
  }
  if (kind != kSenseVoiceArchitecture) {
    refuse_model(path, "it holds a \"", kind, "\" model. ", kWhatWorks);
  }
  if (!options.timestamps) {
    fail(ErrorCode::kUnsupported, in_quotes(path),
         " is a SenseVoice model, which has no timestamp tokens to turn off. Leave that option "
         "out.");
  }
  ThreadPool pool(loading_threads(options));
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
    const bool copied = options.precision == Precision::kFast && !options.int8_copy.empty();
    return prepare_whisper(copied ? open_whisper_through_copy(path, options.int8_copy, observer)
                                  : open_whisper_folder(path),
                           options);
  }
  const MappedFile file(path);
  if (file.text().starts_with(kGgufMagic)) return prepare_gguf(path, options);
  if (file.bytes().empty()) refuse_model(path, "it is empty. ", kTruncatedRemedy);
  if (!looks_like_safetensors(file.text())) refuse_model(path, "it is not a model. ", kWhatWorks);

  WhisperSource copy = open_whisper_copy(path);
  if (options.precision == Precision::kExact) {
    fail(ErrorCode::kUnsupported, in_quotes(path),
         " is an 8-bit copy, which cannot run at exact precision. Name the model's own folder.");
  }
  return prepare_whisper(std::move(copy), options);
}

}  // namespace harken
