// llama-funasr-sensevoice and llama-funasr-paraformer, which differ only in these few words.
#pragma once

#include <string>
#include <vector>

namespace harken::app {

struct RecognizerProgram {
  const char* name;
  const char* load_failure;
  bool has_tags;  // and reads features
};

int run_recognizer(const RecognizerProgram& program, const std::vector<std::string>& words);

}  // namespace harken::app
