#include "llama-funasr/common.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "harken/system.h"

namespace harken::app {
namespace {

Failure unreadable_audio(std::string_view cause) {
  return Failure(concat("audio: ", cause, "\nread audio failed"));
}

}  // namespace

int exit_code_of(const std::function<void()>& work) {
  try {
    work();
    return 0;
  } catch (const Exception& error) {
    const bool is_audio = error.status() == HARKEN_BAD_AUDIO || error.status() == HARKEN_FILE_ERROR;
    tell(is_audio ? unreadable_audio(error.what()).what() : error.what());
  } catch (const std::exception& error) {
    tell(error.what());
  }
  return 1;
}

void print(std::string_view text) {
  if (!write_text(stdout, text)) {
    throw Failure(concat("cannot write the result: ", std::strerror(errno)));
  }
}

void tell(const std::string& line) { write_text(stderr, line + "\n"); }

int leading_number(const std::string& text) {
  return static_cast<int>(
      std::clamp<long long>(std::strtoll(text.c_str(), nullptr, 10), INT32_MIN, INT32_MAX));
}

harken_model_options local_options(int32_t backend) {
  const auto warn = [](void* /*user_data*/, int32_t level, const char* message) {
    if (level == HARKEN_LOG_WARNING) tell(concat("warning: ", message));
  };
  // The store is never used, and naming one spares the need for a home folder.
  return {.backend = backend, .vad = "none", .store = ".", .log = warn};
}

std::string as_path(const std::string& name) {
  return to_utf8(absolute_path(path_from_utf8(name)));
}

Sound::Sound(std::string path) : path_(std::move(path)) {
  Audio audio = Audio::file(path_);
  size_t count = 0;
  if (is_file(path_from_utf8(path_))) {
    float sample = 0;
    check(harken_audio_read(audio.get(), &sample, 1, &count));
  } else {
    piped_ = audio.read_all();
    count = piped_.size();
  }
  if (count == 0) throw unreadable_audio(concat('"', path_, "\" has no samples"));
}

std::vector<Stretch> find_speech(const std::string& vad, const Sound& sound, int cap_ms) {
  const std::string path = as_path(vad);
  harken_model_options options = local_options(HARKEN_BACKEND_CPU);
  options.vad = path.c_str();
  const Audio audio = sound.open();
  std::vector<Stretch> speech;
  try {
    Model("auto", options)
        .find_speech(
            audio,
            [&](double start, double end) {
              speech.push_back({std::llround(1000 * start), std::llround(1000 * end)});
            },
            {.endpointing = HARKEN_ENDPOINTING_FUNASR, .max_ms = cap_ms > 0 ? cap_ms : 60'000});
  } catch (const Exception& error) {
    if (error.status() == HARKEN_BAD_AUDIO) throw;
    throw Failure(concat("vad: ", error.what(), "\nvad failed"));
  }
  return speech;
}

}  // namespace harken::app
