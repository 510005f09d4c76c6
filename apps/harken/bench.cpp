// Times the public API: from samples in ordinary memory to text, each clip whole and with no VAD,
// or from a file to text as `transcribe` does it.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <numbers>
#include <stdexcept>

#include <nlohmann/json.hpp>

#include "base/json_writing.h"
#include "harken/babble.h"
#include "harken/commands.h"

namespace harken::app {
namespace {

using Json = nlohmann::ordered_json;
using Clips = std::vector<std::vector<float>>;

// Distinct stretches of `speech`, which wraps around, or babble if there is none. Their lengths
// lie evenly from `least` to `most` seconds, in no order.
Clips make_clips(int count, double least, double most, const std::vector<float>& speech) {
  Clips clips;
  for (int i = 0; i < count; ++i) {
    const double seconds = std::lerp(least, most, std::fmod(0.5 + i * std::numbers::phi, 1));
    if (speech.empty()) {
      clips.push_back(babble(seconds, i));
      continue;
    }
    std::vector<float>& clip = clips.emplace_back(std::lround(seconds * HARKEN_SAMPLE_RATE));
    const size_t first = speech.size() * i / count;
    for (size_t t = 0; t < clip.size(); ++t) clip[t] = speech[(first + t) % speech.size()];
  }
  return clips;
}

Json measure(const Model& model, int count, const std::function<Audio(int)>& open,
             const harken_transcribe_options& options, bool with_text) {
  using Clock = std::chrono::steady_clock;
  std::vector<Result> results;
  const auto run = [&] {
    results.clear();
    const Clock::time_point start = Clock::now();
    std::vector<Audio> audios;
    audios.reserve(count);
    for (int i = 0; i < count; ++i) audios.push_back(open(i));
    results = model.transcribe(audios, options);
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  };
  const auto texts = [&] {
    std::vector<std::string> all;
    all.reserve(results.size());
    for (const Result& result : results) all.emplace_back(result.text());
    return all;
  };

  // A GPU needs three runs to grow its memory and record its work.
  constexpr double kWarmUpMs = 300;
  constexpr double kMeasureMs = 700;
  const double first_ms = run();
  const double second_ms = run();
  double spent = first_ms + second_ms;
  if (spent < 10 * kWarmUpMs) spent += run();
  while (spent < kWarmUpMs) spent += run();
  const std::vector<std::string> expected = texts();

  std::vector<double> times;
  for (spent = 0; times.size() < 3 || (spent < kMeasureMs && times.size() < 200);) {
    spent += times.emplace_back(run());
    if (texts() != expected) throw std::runtime_error("the text changed from one run to the next");
  }
  std::ranges::sort(times);
  uint64_t tokens = 0;
  double seconds = 0;
  double speech_seconds = 0;
  for (const Result& result : results) {
    tokens += result.transcript().token_count;
    seconds += result.transcript().duration_seconds;
    for (size_t i = 0; i < result.transcript().segment_count; ++i) {
      const harken_segment& segment = *harken_result_segment(result.get(), i);
      speech_seconds += segment.end_seconds - segment.start_seconds;
    }
  }

  Json row = {{"clips", count},
              {"seconds", rounded(seconds / count)},
              {"ms", rounded(times[times.size() / 2])},
              {"least_ms", rounded(times.front())},
              {"most_ms", rounded(times.back())},
              {"first_ms", rounded(first_ms)},
              {"second_ms", rounded(second_ms)},
              {"speech_seconds", rounded(speech_seconds / count)},
              {"tokens", (tokens + count / 2) / count},
              {"device", results[0].transcript().device}};
  if (with_text) row["text"] = expected[0];
  return row;
}

void print_row(const Json& row) {
  const int clips = row["clips"];
  const double seconds = row["seconds"];
  const double ms = row["ms"];
  std::array<char, 128> line = {};
  std::snprintf(line.data(), line.size(), "%5d %8.2f %10.2f %10.2f %10.2f %11.0f %7d", clips,
                seconds, ms, row["least_ms"].get<double>(), row["most_ms"].get<double>(),
                clips * seconds * 1000 / ms, row["tokens"].get<int>());
  print(line.data() + (row.contains("file") ? "  " + row.value("file", "") : "") +
        (row.contains("text") ? ": " + row.value("text", "") : "") + "\n");
}

}  // namespace

int bench(ModelArguments model_arguments, const BenchArguments& arguments, Console& console) {
  if (model_arguments.model == "auto") {
    throw std::runtime_error("a benchmark names its model. Give one with -m.");
  }
  const std::vector<float> speech =
      arguments.speech.empty() ? std::vector<float>() : Audio::file(arguments.speech).read_all();
  Clips recordings;
  for (const std::string& path : arguments.recordings) {
    Audio audio = Audio::file(path);  // a wrong name is refused before the model is loaded
    if (!arguments.from_file) recordings.push_back(audio.read_all());
  }
  if (!arguments.from_file) model_arguments.vad = "none";
  const Model model = load_model(model_arguments, console);
  const RequestOptions request(arguments.request);
  harken_transcribe_options options = request.options;
  options.no_word_times = arguments.word_times ? 0 : 1;

  Json rows = Json::array();
  const auto add = [&](const Json& row) {
    rows.push_back(row);
    if (arguments.json) return;
    if (rows.size() == 1)
      print("clips  seconds  median ms   least ms    most ms  x realtime  tokens\n");
    print_row(row);
  };
  const auto add_clips = [&](const Clips& clips, Json row) {
    const auto open = [&](int i) { return Audio::samples(clips[i]); };
    row.update(measure(model, arguments.clips, open, options, row.contains("file")));
    add(row);
  };
  for (size_t i = 0; i < arguments.recordings.size(); ++i) {
    const std::string& path = arguments.recordings[i];
    Json row = {{"file", path}};
    if (arguments.from_file) {
      const auto open = [&](int /*clip*/) { return Audio::file(path); };
      row.update(measure(model, arguments.clips, open, options, arguments.json));
      add(row);
    } else {
      add_clips(Clips(arguments.clips, recordings[i]), row);
    }
  }
  if (arguments.mixed) {
    const auto [least, most] = std::ranges::minmax(arguments.seconds);
    add_clips(make_clips(arguments.clips, least, most, speech), Json::object());
  } else if (arguments.recordings.empty()) {
    for (const double seconds : arguments.seconds) {
      add_clips(make_clips(arguments.clips, seconds, seconds, speech), Json::object());
    }
  }
  if (arguments.json) print(dump(rows) + "\n");
  return 0;
}

}  // namespace harken::app
