// llama-funasr-vad: prints where the speech is, in milliseconds.
#include "base/error.h"
#include "base/files.h"
#include "harken/system.h"
#include "llama-funasr/common.h"

namespace harken::app {

int run(std::vector<std::string> words) {
  return exit_code_of([&] {
    std::string model;
    std::string audio;
    for (size_t i = 0; i + 1 < words.size(); ++i) {
      std::string* value = words[i] == "-m" ? &model : words[i] == "-a" ? &audio : nullptr;
      if (value != nullptr) *value = std::move(words[++i]);
    }
    if (model.empty() || audio.empty()) {
      throw Failure("usage: llama-funasr-vad -m fsmn-vad.gguf -a audio.wav");
    }
    const std::optional<std::string> cap = environment_variable("VAD_MAXSEG");
    const int cap_ms = cap ? leading_number(*cap) : kUsualCapMs;

    const std::vector<Stretch> speech = find_speech(model, Sound(audio), cap_ms);
    for (const Stretch& stretch : speech)
      print(concat(stretch.start_ms, " ", stretch.end_ms, "\n"));
    tell(concat("[vad] ", speech.size(), " segments (max_seg=", cap_ms, "ms)"));
  });
}

}  // namespace harken::app
