// From the command line's words to the library's options.
#include <cerrno>

#include "base/files.h"
#include "harken/commands.h"

namespace harken::app {
namespace {

std::optional<Hotwords> read_hotwords(const RequestArguments& arguments) {
  if (arguments.hotwords_file.empty()) {
    return arguments.hotwords.empty() ? std::nullopt
                                      : std::optional(Hotwords(arguments.hotwords, "--hotwords"));
  }
  const Path path = path_from_utf8(arguments.hotwords_file);
  const File file = open_file(path, "rb");
  std::string list((1 << 20) + 1, '\0');  // one byte more than the library takes
  list.resize(std::fread(list.data(), 1, list.size(), file.get()));
  if (std::ferror(file.get()) != 0) {
    check_file_error({errno, std::generic_category()}, "read", path);
  }
  // The file goes alone first, so that a fault in it is reported under its own name.
  Hotwords from_file(list, in_quotes(path).c_str());
  if (arguments.hotwords.empty()) return from_file;
  return Hotwords(list + '\n' + arguments.hotwords, "--hotwords");
}

}  // namespace

harken_model_options model_options(const ModelArguments& arguments) {
  const std::string& backend = arguments.backend;
  return {
      .backend = backend == "cpu"    ? HARKEN_BACKEND_CPU
                 : backend == "cuda" ? HARKEN_BACKEND_CUDA
                                     : HARKEN_BACKEND_AUTO,
      .device = arguments.device + 1,
      .threads = arguments.threads,
      .precision = arguments.precision == "exact" ? HARKEN_PRECISION_EXACT : HARKEN_PRECISION_FAST,
      .no_timestamps = arguments.no_timestamps ? 1 : 0,
      .vad = arguments.vad.c_str(),
      .kernels = arguments.kernels.c_str()};
}

Model load_model(const ModelArguments& arguments, Console& console) {
  harken_model_options options = model_options(arguments);
  options.log = Console::on_log;
  options.progress = Console::on_progress;
  options.user_data = &console;
  return Model(arguments.model, options);
}

RequestOptions::RequestOptions(const RequestArguments& arguments)
    : hotwords_(read_hotwords(arguments)) {
  options = {.no_itn = arguments.no_itn ? 1 : 0,
             .language = arguments.language.c_str(),
             .hotwords = hotwords_ ? hotwords_->get() : nullptr,
             .script = arguments.script == "traditional" ? HARKEN_SCRIPT_TRADITIONAL
                                                         : HARKEN_SCRIPT_SIMPLIFIED,
             .translate = arguments.translate ? 1 : 0,
             .beams = arguments.beams,
             .prompt = arguments.prompt.c_str()};
}

}  // namespace harken::app
