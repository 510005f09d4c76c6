#include "harken/system.h"
#include "llama-funasr/recognizer.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is system.h's
int harken::app::run(std::vector<std::string> words) {
  return run_recognizer(
      {.name = "sensevoice", .load_failure = "load gguf failed", .has_tags = true}, words);
}
