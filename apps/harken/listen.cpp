// One thread feeds the stream, and the main one prints its events.
#include <thread>

#include "harken/commands.h"
#include "harken/inputs.h"
#include "harken/microphone.h"
#include "harken/system.h"
#include "server/transcript_json.h"
#include "server/wire_audio.h"

namespace harken::app {
namespace {

constexpr int kBlocksPerSecond = 50;

// Gives the next samples, and none at the end.
using Source = std::function<std::vector<float>()>;

Source raw_input(int channels) {
  return [channels, bytes = std::string()]() mutable {
    const size_t frame = 2 * static_cast<size_t>(channels);
    while (bytes.size() < frame) {
      std::string block(16384, '\0');
      const int64_t count = read_standard_input(nullptr, block.data(), block.size());
      if (count < 0) throw std::runtime_error("cannot read standard input");
      if (count == 0) return std::vector<float>();
      bytes.append(block, 0, count);
    }
    std::string whole = bytes.substr(0, bytes.size() / frame * frame);
    bytes.erase(0, whole.size());
    return server::take_samples(whole, server::Encoding::kPcm16);
  };
}

Source decoded_input() {
  return [audio = std::shared_ptr<Audio>()]() mutable {
    try {
      if (!audio) {
        audio =
            std::make_shared<Audio>(Audio::stream(read_standard_input, nullptr, "standard input"));
      }
    } catch (const Exception& error) {
      throw std::runtime_error(std::string(error.what()) +
                               " For bare 16-bit samples, give --rate.");
    }
    std::vector<float> samples(HARKEN_SAMPLE_RATE / kBlocksPerSecond);
    size_t count = 0;
    check(harken_audio_read(audio->get(), samples.data(), samples.size(), &count));
    samples.resize(count);
    return samples;
  };
}

// The feeder may be left waiting for input at the end, so it shares what it uses.
struct Listening {
  Listening(Model loaded, const harken_transcribe_options& request, harken_live_options options)
      : model(std::move(loaded)), live(model, request, options) {}

  void feed(const Source& source) {
    constexpr double kLongestBacklog = 60;  // which only a pipe can reach
    try {
      for (std::vector<float> samples; !is_stopping && !(samples = source()).empty();) {
        live.push(samples);
        while (waits_for_model && !is_stopping && live.backlog_seconds() > kLongestBacklog) {
          std::this_thread::sleep_for(std::chrono::milliseconds(2));
        }
      }
    } catch (...) {
      if (!is_stopping) {
        failure = std::current_exception();
        has_failed = true;
      }
    }
    harken_live_finish(live.get());
  }

  void stop() {
    is_stopping = true;
    harken_live_finish(live.get());
  }

  Model model;
  Live live;
  bool waits_for_model = true;
  std::atomic<bool> is_stopping = false;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
};

std::string json_line(const harken_live_event& event) {
  const harken_segment& segment = *event.segment;
  const bool is_final = event.kind == HARKEN_LIVE_FINAL;
  server::Json line = {{"final", is_final},
                       {"start", rounded(segment.start_seconds)},
                       {"end", rounded(segment.end_seconds)},
                       {"text", segment.text}};
  if (is_final) {
    server::add_tags(line, segment);
    line["words"] = server::words_json(segment);
  }
  return dump(line) + '\n';
}

void print_events(Live& live, bool as_json, Console& console) {
  for (const harken_live_event* event = live.next(); event->kind != HARKEN_LIVE_END;
       event = live.next()) {
    const bool is_final = event->kind == HARKEN_LIVE_FINAL;
    const std::string text = event->segment->text;
    if (is_final) console.clear_bar();
    if (as_json && (is_final || !text.empty())) {
      console.print(json_line(*event));
    } else if (is_final && !text.empty()) {
      console.print(text + '\n');
    } else if (!as_json && event->kind == HARKEN_LIVE_PARTIAL) {
      console.show_partial(text);
    }
  }
}

}  // namespace

int listen(const ModelArguments& model, const ListenArguments& arguments, Console& console) {
  if (arguments.list_microphones) {
    const std::string list = list_microphones();
    list.empty() ? console.inform("there is no microphone") : print(list);
    return 0;
  }
  const bool as_json = arguments.format == "json";
  const bool shows_partials = as_json || console.is_interactive();
  harken_live_options options = {.sample_rate = arguments.sample_rate,
                                 .channels = arguments.channels,
                                 .partial_ms = shows_partials ? 0 : -1,
                                 .pause_ms = arguments.pause_ms};
  RequestOptions request(arguments.request);
  request.options.no_word_times = as_json ? 0 : 1;
  request.options.progress = Console::on_progress;
  request.options.user_data = &console;

  // The microphone comes first, so that a missing one costs no download.
  std::optional<Microphone> microphone;
  if (arguments.input.empty()) {
    microphone.emplace(arguments.microphone);
    options.sample_rate = microphone->sample_rate();
    options.channels = microphone->channels();
  }
  const auto listening =
      std::make_shared<Listening>(load_model(model, console), request.options, options);
  const GracefulStop on_signal([&] { listening->stop(); });

  std::jthread recorder;
  if (microphone) {
    microphone->start();
    console.inform("listening to " + microphone->name() + "; Ctrl+C ends");
    listening->waits_for_model = false;
    recorder = std::jthread([&](const std::stop_token& stop) {
      listening->feed([&] {
        const int frames = stop.stop_requested() ? 0 : options.sample_rate / kBlocksPerSecond;
        std::vector<float> samples(frames * options.channels);
        if (frames > 0 && !microphone->read(samples)) {
          console.complain("warning", "the system lost some sound, since the machine is too busy");
        }
        return samples;
      });
    });
  } else {
    const Source source = options.sample_rate != 0 ? raw_input(options.channels) : decoded_input();
    std::thread([listening, source] { listening->feed(source); }).detach();
  }
  print_events(listening->live, as_json, console);
  if (listening->has_failed) std::rethrow_exception(listening->failure);
  return 0;
}

}  // namespace harken::app
