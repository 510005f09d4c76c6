#include "llama-funasr/recognizer.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "llama-funasr/common.h"

namespace harken::app {
namespace {

constexpr harken_transcribe_options kRequest = {.no_word_times = 1, .list_tokens = 1};

struct Arguments {
  std::string model, audio, features, vad;
  std::string cap_ms = std::to_string(kUsualCapMs);
  std::string backend = "cpu";
  bool srt = false;
  bool ids = false;
  bool keep_tags = false;
};

Arguments parse(const RecognizerProgram& program, const std::vector<std::string>& words) {
  Arguments given;
  std::map<std::string, bool*> flags = {{"--srt", &given.srt}, {"--ids", &given.ids}};
  std::map<std::string, std::string*> values = {{"-m", &given.model},
                                                {"-a", &given.audio},
                                                {"--vad", &given.vad},
                                                {"--vad-maxseg", &given.cap_ms},
                                                {"--backend", &given.backend}};
  if (program.has_tags) {
    flags["--keep-tags"] = &given.keep_tags;
    values["-f"] = &given.features;
  }
  for (size_t i = 0; i < words.size(); ++i) {
    if (flags.contains(words[i])) {
      *flags[words[i]] = true;
    } else if (values.contains(words[i]) && i + 1 < words.size()) {
      *values[words[i]] = words[i + 1];
      ++i;
    } else {
      throw Failure(
          concat("usage: llama-funasr-", program.name, " -m ", program.name, ".gguf ",
                 program.has_tags ? "(-a audio.wav | -f fbank.bin)" : "-a audio.wav",
                 " [--vad fsmn-vad.gguf [--vad-maxseg ms]] [--backend cpu|cuda] [--srt] [--ids]",
                 program.has_tags ? " [--keep-tags]" : ""));
    }
  }
  const bool has_input = !given.audio.empty() || (!given.features.empty() && given.vad.empty());
  if (given.model.empty() || !has_input) throw Failure("missing args");
  return given;
}

int32_t backend_named(const std::string& name) {
  if (name == "cpu") return HARKEN_BACKEND_CPU;
  if (name == "cuda") return HARKEN_BACKEND_CUDA;
  if (name != "vulkan") throw Failure(concat("unsupported backend '", name, "' (use cpu or cuda)"));
  throw Failure(
      "Vulkan backend requested, but Harken has none. Use --backend cuda on an NVIDIA card, or "
      "else --backend cpu.");
}

Model load(const RecognizerProgram& program, const Arguments& given) {
  const harken_model_options options = local_options(backend_named(given.backend));
  try {
    try {
      // A Whisper folder would be copied into the store.
      if (is_folder(path_from_utf8(given.model))) {
        throw Failure(concat(
            '"', given.model,
            "\" is a folder. Name a GGUF file, which `harken convert` makes of a checkpoint.\n",
            program.load_failure));
      }
      return Model(as_path(given.model), options);
    } catch (const Exception& error) {
      // A missing device is named before a bad model, and "auto" loads none.
      if (error.status() != HARKEN_DEVICE_ERROR) const Model device("auto", options);
      throw;
    }
  } catch (const Exception& error) {
    if (error.status() == HARKEN_DEVICE_ERROR) {
      throw Failure(concat("CUDA backend requested, but it is unavailable: ", error.what()));
    }
    constexpr std::string_view kLacks = "no tensor \"";
    std::string last_line = program.load_failure;
    if (const char* tensor = std::strstr(error.what(), kLacks.data())) {
      tensor += kLacks.size();
      last_line = "missing " + std::string(tensor, std::strcspn(tensor, "\""));
    }
    throw Failure(concat(error.what(), "\n", last_line));
  }
}

// Two 32-bit counts, of rows and of their columns, and then the rows.
std::span<const float> rows_of(const MappedFile& file, const std::string& name) {
  std::array<int32_t, 2> shape = {};
  const std::span<const std::byte> bytes = file.bytes();
  if (bytes.size() >= sizeof shape) std::memcpy(shape.data(), bytes.data(), sizeof shape);
  const uint64_t count = uint64_t{HARKEN_FEATURE_WIDTH} * std::max(shape[0], 0);
  if (shape[0] < 0 || shape[1] != HARKEN_FEATURE_WIDTH ||
      bytes.size() < sizeof shape + count * sizeof(float)) {
    throw Failure(concat('"', name, "\" is truncated, or is not rows of ", HARKEN_FEATURE_WIDTH,
                         " features after their two counts"));
  }
  return {reinterpret_cast<const float*>(bytes.data() + sizeof shape), count};
}

std::string clock_time(int64_t ms) {
  std::array<char, 48> text = {};
  const auto part = [&](int unit, int64_t range) { return static_cast<int>(ms / unit % range); };
  std::snprintf(text.data(), text.size(), "%02d:%02d:%02d,%03d", part(3'600'000, INT32_MAX),
                part(60'000, 60), part(1000, 60), part(1, 1000));
  return text.data();
}

// Writes segments to stdout as they come.
class Printer {
 public:
  explicit Printer(const Arguments& given) : given_(given) {}

  void add(const Result& result, Stretch stretch) {
    const std::string text = text_of(result);
    if (text.empty()) return;
    if (given_.srt) {
      print(concat(++cues_, "\n", clock_time(stretch.start_ms), " --> ", clock_time(stretch.end_ms),
                   "\n", text, "\n\n"));
    } else {
      print((text.starts_with("<|") ? "" : harken_separator(last_.c_str(), text.c_str())) + text);
      last_ = text;
    }
  }

  void add_whole(const Result& result) {
    const int64_t samples = std::llround(result.transcript().duration_seconds * HARKEN_SAMPLE_RATE);
    add(result, {0, samples / kSamplesPerMs});
  }

  void finish() const {
    if (!given_.srt) print("\n");
  }

 private:
  std::string text_of(const Result& result) const {
    constexpr double kLongestPass = 30;
    const auto is_tag = [](const harken_token& token) {
      return std::strncmp(token.piece, "<|", 2) == 0;
    };
    std::vector<harken_token> tokens = result.tokens();
    const auto first_spoken = std::ranges::find_if_not(tokens, is_tag);
    std::string text;
    if (given_.ids || (!tokens.empty() && *tokens.front().piece == 0)) {
      // What was cut into several passes has the tags of each, but is printed as one segment.
      if (result.transcript().duration_seconds > kLongestPass) {
        tokens.erase(std::remove_if(first_spoken, tokens.end(), is_tag), tokens.end());
      }
      for (const harken_token& token : tokens) text += concat(token.id, " ");
      return text;
    }
    if (given_.keep_tags) {
      constexpr ptrdiff_t kTags = 4;
      for (const harken_token& tag :
           std::span(tokens).first(std::min(first_spoken - tokens.begin(), kTags)))
        text += tag.piece;
    }
    return text.append(result.text());
  }

  const Arguments& given_;
  int cues_ = 0;
  std::string last_;
};

// Reads the sound again, a batch of stretches at a time, so that memory does not grow with it.
void transcribe_stretches(const Model& model, const Sound& sound, std::span<const Stretch> speech,
                          Printer& printer) {
  constexpr int64_t kBlock = 1 << 16;
  const Audio audio = sound.open();
  int64_t position = 0;
  const auto read_until = [&](int64_t end) {
    std::vector<float> samples(std::max<int64_t>(end - position, 0));
    size_t count = 0;
    if (!samples.empty())
      check(harken_audio_read(audio.get(), samples.data(), samples.size(), &count));
    position += std::ssize(samples);
    samples.resize(count);
    return samples;
  };
  const size_t batch_size = std::min(harken_model_concurrency(model.get()), 64);
  while (!speech.empty()) {
    const std::span<const Stretch> batch = speech.first(std::min(speech.size(), batch_size));
    std::vector<std::vector<float>> clips;
    std::vector<Audio> inputs;
    for (const Stretch& stretch : batch) {
      const int64_t start = stretch.start_ms * kSamplesPerMs;
      while (position < start) read_until(std::min(start, position + kBlock));
      inputs.push_back(
          Audio::samples(clips.emplace_back(read_until(stretch.end_ms * kSamplesPerMs))));
    }
    const std::vector<Result> results = model.transcribe(inputs, kRequest);
    for (size_t i = 0; i < batch.size(); ++i) printer.add(results[i], batch[i]);
    speech = speech.subspan(batch.size());
  }
}

}  // namespace

int run_recognizer(const RecognizerProgram& program, const std::vector<std::string>& words) {
  return exit_code_of([&] {
    using Clock = std::chrono::steady_clock;
    const Arguments given = parse(program, words);
    const Model model = load(program, given);
    const std::string label = concat("[", program.name, "] ");
    if (given.backend != "cpu") tell(label + "on " + model.info().device);

    const Clock::time_point start = Clock::now();
    Printer printer(given);
    if (given.audio.empty()) {
      const Path path = path_from_utf8(given.features);
      if (!is_file(path))
        throw Failure(concat("there is no file ", in_quotes(path), "\nopen fbank"));
      const MappedFile file(path);
      printer.add_whole(model.transcribe_features(rows_of(file, given.features), kRequest));
    } else if (const Sound sound(given.audio); given.vad.empty()) {
      printer.add_whole(model.transcribe(sound.open(), kRequest));
    } else {
      const std::vector<Stretch> speech =
          find_speech(given.vad, sound, leading_number(given.cap_ms));
      tell(concat(label, speech.size(), " vad segments"));
      transcribe_stretches(model, sound, speech, printer);
    }
    printer.finish();
    std::array<char, 32> seconds = {};
    std::snprintf(seconds.data(), seconds.size(), "%.2f",
                  std::chrono::duration<double>(Clock::now() - start).count());
    tell(concat(label, "done ", seconds.data(), "s"));
  });
}

}  // namespace harken::app
