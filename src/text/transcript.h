// What was said in one input.
#pragma once

#include <string>
#include <vector>

namespace harken {

struct Word {
  std::string text;  // with its punctuation
  bool space_before = false;
  double start_seconds = 0;
  double end_seconds = 0;
  float probability = 0;
};

struct Segment {
  double start_seconds = 0;
  double end_seconds = 0;
  std::string text;
  std::string language;
  std::string emotion;  // these two are empty where the model gives none
  std::string event;
  std::vector<Word> words;  // empty if word times were not wanted
  int channel = 0;          // from 1 if the channels were transcribed apart
};

// What a model wrote, as it stands in its vocabulary.
struct Token {
  int id = 0;
  std::string piece;  // empty if the model's file has no vocabulary
};

struct Transcript {
  std::string text;
  std::string model;  // empty if the input had no speech to choose a model by
  std::string device;
  std::string language;  // the one that is spoken longest
  double duration_seconds = 0;
  int token_count = 0;
  std::vector<Segment> segments;
  std::vector<Token> tokens;  // if they were asked for
};

}  // namespace harken
