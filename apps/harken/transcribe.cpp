#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "harken/commands.h"

namespace harken::app {
namespace {

int64_t read_standard_input(void* /*user_data*/, void* buffer, size_t size) {
  int64_t count = 0;
  do {
    count = read(STDIN_FILENO, buffer, static_cast<unsigned>(std::min<size_t>(size, 1 << 20)));
  } while (count < 0 && errno == EINTR);
  return count;
}

Audio open_input(const std::string& input) {
  return input == "-" ? Audio::stream(read_standard_input, nullptr, "standard input")
                      : Audio::file(input);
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

harken_transcribe_options transcribe_options(const ModelArguments& arguments) {
  return {.no_itn = arguments.no_itn ? 1 : 0, .language = arguments.language.c_str()};
}

int transcribe(const ModelArguments& model_arguments, const TranscribeArguments& arguments,
               Console& console) {
  harken_transcribe_options options = transcribe_options(model_arguments);
  options.progress = Console::on_progress;
  options.user_data = &console;

  std::optional<Model> model;
  int status = 0;
  for (const std::string& input : arguments.inputs) {
    std::string text;
    bool input_is_at_fault = true;
    try {
      // The audio comes first, so that a mistyped name costs no download.
      const Audio audio = open_input(input);
      input_is_at_fault = false;
      if (!model) model = load_model(model_arguments, console);
      input_is_at_fault = true;
      text = model->transcribe(audio, options).format(arguments.format);
    } catch (const Exception& error) {
      const harken_status cause = error.status();
      if (!input_is_at_fault || (cause != HARKEN_FILE_ERROR && cause != HARKEN_BAD_AUDIO)) throw;
      console.complain("error", error.what());
      status = 1;
    }
    console.clear_bar();
    // Line N of the output belongs to input N, even if that is silent or faulty.
    print(text.empty() && arguments.inputs.size() > 1 ? "\n" : text);
  }
  return status;
}

}  // namespace harken::app
