// A thin C++20 wrapper over harken.h, which describes every option: ownership, and exceptions.
//
//   const harken::Model model("auto");
//   std::cout << model.transcribe(harken::Audio::file("talk.mp3")).text() << '\n';
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "harken.h"

namespace harken {
// Keeps these names apart from the library's own when it is linked statically.
inline namespace wrapper {

class Exception : public std::runtime_error {
 public:
  explicit Exception(harken_status status)
      : std::runtime_error(harken_last_error()), status_(status) {}
  harken_status status() const { return status_; }

 private:
  harken_status status_;
};

inline void check(harken_status status) {
  if (status != HARKEN_OK) throw Exception(status);
}

// The wrapper sets struct_size.
template <class Options>
Options sized(Options options) {
  options.struct_size = sizeof options;
  return options;
}

template <class T, void (*kFree)(T*)>
class Handle {
 public:
  explicit Handle(T* handle) : handle_(handle) {}
  T* get() const { return handle_.get(); }

 protected:
  template <class Function, class... Arguments>
  static T* make(Function function, Arguments... arguments) {
    T* handle = nullptr;
    check(function(arguments..., &handle));
    return handle;
  }

 private:
  struct Free {
    void operator()(T* handle) const { kFree(handle); }
  };
  std::unique_ptr<T, Free> handle_;
};

// Memory that is passed in must outlive the Audio.
class Audio : public Handle<harken_audio, harken_audio_free> {
 public:
  using Handle::Handle;

  static Audio open(harken_audio_options options) {
    return Audio(make(harken_audio_open, &(options = sized(options))));
  }
  static Audio file(const std::string& path) {
    return Audio(make(harken_audio_open_file, path.c_str()));
  }
  static Audio bytes(std::span<const std::byte> bytes, const char* name = nullptr) {
    return Audio(make(harken_audio_open_bytes, bytes.data(), bytes.size(), name));
  }
  static Audio stream(harken_read_callback read, void* user_data, const char* name = nullptr) {
    return Audio(make(harken_audio_open_stream, read, user_data, name));
  }
  static Audio samples(std::span<const float> samples, int sample_rate = HARKEN_SAMPLE_RATE,
                       int channels = 1) {
    return Audio(
        make(harken_audio_open_samples, samples.data(), samples.size(), sample_rate, channels));
  }

  // All the rest of the sound, as mono samples at HARKEN_SAMPLE_RATE.
  std::vector<float> read_all() {
    constexpr size_t kBlock = 1 << 16;
    std::vector<float> samples;
    for (size_t count = kBlock; count == kBlock;) {
      const size_t filled = samples.size();
      samples.resize(filled + kBlock);
      check(harken_audio_read(get(), samples.data() + filled, kBlock, &count));
      samples.resize(filled + count);
    }
    return samples;
  }
};

class Hotwords : public Handle<harken_hotwords, harken_hotwords_free> {
 public:
  explicit Hotwords(std::string_view list, const char* name = nullptr)
      : Handle(make(harken_hotwords_create, list.data(), list.size(), name)) {}
};

inline std::span<const harken_word* const> words(const harken_segment& segment) {
  return {segment.words, static_cast<size_t>(segment.word_count)};
}

// What it hands out lives as long as it does.
class Result : public Handle<harken_result, harken_result_free> {
 public:
  using Handle::Handle;

  const harken_transcript& transcript() const { return *harken_result_transcript(get()); }
  std::string_view text() const { return transcript().text; }

  std::vector<harken_segment> segments() const {
    std::vector<harken_segment> all;
    while (const harken_segment* segment = harken_result_segment(get(), all.size())) {
      all.push_back(*segment);
    }
    return all;
  }

  std::vector<harken_token> tokens() const {
    std::vector<harken_token> all;
    while (const harken_token* token = harken_result_token(get(), all.size()))
      all.push_back(*token);
    return all;
  }

  std::string_view format(const std::string& name, harken_cue_options cues = {}) const {
    const char* text = nullptr;
    check(harken_result_format_cues(get(), name.c_str(), &(cues = sized(cues)), &text));
    return text;
  }
};

class Model : public Handle<harken_model, harken_model_free> {
 public:
  explicit Model(const std::string& name = "auto", harken_model_options options = {})
      : Handle(make(harken_model_load, name.c_str(), &(options = sized(options)))) {}

  const harken_model_info& info() const {
    const harken_model_info* info = nullptr;
    check(harken_model_describe(get(), &info));
    return *info;
  }

  Result transcribe(const Audio& audio, harken_transcribe_options options = {}) const {
    return std::move(transcribe(std::span(&audio, 1), options).front());
  }

  // Throws if any input fails.
  std::vector<Result> transcribe(std::span<const Audio> audios,
                                 harken_transcribe_options options = {}) const {
    options = sized(options);
    std::vector<harken_audio*> inputs;
    inputs.reserve(audios.size());
    for (const Audio& audio : audios) inputs.push_back(audio.get());
    std::vector<harken_result*> outputs(audios.size());
    const harken_status status =
        harken_transcribe_batch(get(), inputs.data(), inputs.size(), &options, outputs.data());
    std::vector<Result> results(outputs.begin(), outputs.end());
    check(status);
    return results;
  }

  // `features` is whole rows of HARKEN_FEATURE_WIDTH.
  Result transcribe_features(std::span<const float> features,
                             harken_transcribe_options options = {}) const {
    harken_result* result = nullptr;
    check(harken_transcribe_features(get(), features.data(), features.size() / HARKEN_FEATURE_WIDTH,
                                     &(options = sized(options)), &result));
    return Result(result);
  }

  // Calls visit(start_seconds, end_seconds), which must not throw.
  template <class Visit>
  void find_speech(const Audio& audio, Visit visit, harken_speech_options options = {}) const {
    const auto call = [](void* callable, double start, double end) {
      (*static_cast<Visit*>(callable))(start, end);
    };
    check(harken_find_speech(get(), audio.get(), &(options = sized(options)), call, &visit));
  }
};

// The model must outlive it.
class Live : public Handle<harken_live, harken_live_free> {
 public:
  explicit Live(const Model& model, harken_transcribe_options request = {},
                harken_live_options options = {})
      : Handle(make(harken_live_open, model.get(), &(request = sized(request)),
                    &(options = sized(options)))) {}

  void push(std::span<const float> samples) {
    check(harken_live_push(get(), samples.data(), samples.size()));
  }
  double backlog_seconds() const { return harken_live_backlog(get()); }
  void finish() { check(harken_live_finish(get())); }
  void cancel() { harken_live_cancel(get()); }

  // Null if there is none in time. It is valid until the next call.
  const harken_live_event* next(int timeout_ms = -1) {
    const harken_live_event* event = nullptr;
    check(harken_live_next(get(), timeout_ms, &event));
    return event;
  }
};

}  // namespace wrapper
}  // namespace harken
