// What the three programs share: their way of failing, their input, and the VAD.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "harken.hpp"

namespace harken::app {

inline constexpr int kSamplesPerMs = HARKEN_SAMPLE_RATE / 1000;
inline constexpr int kUsualCapMs = 30'000;

// Its text is the lines for stderr, the last of which scripts may look for.
using Failure = std::runtime_error;

// Runs a program's work, and gives its exit code.
int exit_code_of(const std::function<void()>& work);

void print(std::string_view text);
void tell(const std::string& line);

// As C's atoi: 0 for what is no number.
int leading_number(const std::string& text);

// Options under which a model is loaded from nowhere but its file.
harken_model_options local_options(int32_t backend);
// So that no file is taken for a model's name, and downloaded.
std::string as_path(const std::string& name);

// A recording that can be read more than once, and has at least one sample.
class Sound {
 public:
  explicit Sound(std::string path);
  Audio open() const { return piped_.empty() ? Audio::file(path_) : Audio::samples(piped_); }

 private:
  std::string path_;
  std::vector<float> piped_;
};

struct Stretch {
  int64_t start_ms;
  int64_t end_ms;
};

// By the runtime's own rules, under which a cap of zero or less is a minute.
std::vector<Stretch> find_speech(const std::string& vad, const Sound& sound, int cap_ms);

}  // namespace harken::app
