#include <map>
#include <mutex>
#include <utility>

#include "api/audio_api.h"
#include "api/boundary.h"
#include "backends/diagnosis.h"
#include "pipeline/model_choice.h"
#include "pipeline/transcribe.h"
#include "text/formats.h"

using namespace harken;

struct harken_model {
  harken_model(const EngineOptions& options, const Observer& observer)
      : log(observer.on_log), engine(options, observer) {}

  decltype(Observer::on_log) log;
  Engine engine;
};

struct harken_result {
  explicit harken_result(Transcript from)
      : source(std::move(from)),
        transcript{source.text.c_str(),
                   source.model.c_str(),
                   source.device.c_str(),
                   source.language.c_str(),
                   source.duration_seconds,
                   source.segments.size(),
                   static_cast<uint64_t>(source.token_count)} {
    segments.reserve(source.segments.size());
    for (const Segment& segment : source.segments) {
      segments.push_back({segment.start_seconds, segment.end_seconds, segment.text.c_str(),
                          segment.language.c_str(), segment.emotion.c_str(),
                          segment.event.c_str()});
    }
  }

  const Transcript source;
  const harken_transcript transcript;
  std::vector<harken_segment> segments;
  mutable std::mutex mutex;
  mutable std::map<std::string, std::string> formatted;
};

namespace {

int within(int64_t value, int least, int most, const char* name) {
  if (value < least || value > most) {
    fail(ErrorCode::kInvalidArgument, "the option `", name, "` is ", value, ", but must be from ",
         least, " to ", most);
  }
  return static_cast<int>(value);
}

EngineOptions engine_options(const char* name, const harken_model_options& given) {
  constexpr Backend kBackends[] = {Backend::kAuto, Backend::kCpu, Backend::kCuda};
  constexpr Precision kPrecisions[] = {Precision::kFast, Precision::kExact};
  EngineOptions options = {
      .model = text_or(name, "auto"),
      .vad = text_or(given.vad, ""),
      .store = path_from_utf8(text_or(given.store, "")),
      .device = {.backend = kBackends[within(given.backend, 0, 2, "backend")],
                 .device = within(given.device, 0, 1024, "device") - 1,
                 .kernels = text_or(given.kernels, ""),
                 .threads = within(given.threads, 0, 1024, "threads"),
                 .precision = kPrecisions[within(given.precision, 0, 1, "precision")]},
      .timestamps = given.no_timestamps == 0};
  if (given.step_ms != 0) options.runner.step_seconds = given.step_ms / 1000.0;
  if (given.memory_mb != 0) options.runner.memory_bytes = size_t{given.memory_mb} << 20;
  return options;
}

Input take_input(harken_audio& audio) {
  if (std::exchange(audio.transcribed, true)) {
    fail(ErrorCode::kInvalidArgument, audio.name, " has been transcribed already. Open it again.");
  }
  return {audio.name, audio.source ? SampleStream(*audio.source) : SampleStream(audio.samples)};
}

}  // namespace

harken_status harken_model_load(const char* name, const harken_model_options* options,
                                harken_model** model) {
  return create(model, [&] {
    const harken_model_options given = complete(options);
    return std::make_unique<harken_model>(
        engine_options(name, given), make_observer(given.log, given.progress, given.user_data));
  });
}

void harken_model_free(harken_model* model) { delete model; }

harken_status harken_diagnose(const harken_model_options* options, const char* format,
                              harken_text_callback write, void* user_data) {
  return guarded([&] {
    required(write, "write");
    const std::string_view kind = required(format, "format");
    if (kind != "txt" && kind != "json") {
      fail(ErrorCode::kInvalidArgument, "there is no format \"", kind, "\". Use txt or json.");
    }
    const Diagnosis found =
        diagnose(harken_version(), engine_options(nullptr, complete(options)).device);
    const std::string text =
        kind == "txt" ? describe(found)
                      : found.dump(2, ' ', false, Diagnosis::error_handler_t::replace) + '\n';
    write(user_data, text.c_str());
    const Diagnosis& problem = found.at("problem");
    if (!problem.is_null()) fail(ErrorCode::kDevice, problem.get<std::string>());
  });
}

harken_status harken_transcribe(harken_model* model, harken_audio* audio,
                                const harken_transcribe_options* options, harken_result** result) {
  return harken_transcribe_batch(model, &audio, 1, options, result);
}

harken_status harken_transcribe_batch(harken_model* model, harken_audio* const* audios,
                                      size_t count, const harken_transcribe_options* options,
                                      harken_result** results) {
  return guarded([&] {
    if (count == 0) return;
    std::fill_n(required(results, "the output"), count, nullptr);
    const harken_transcribe_options given = complete(options);
    Observer observer = make_observer(nullptr, given.progress, given.user_data);
    observer.on_log = required(model, "model")->log;
    const Request request = {.language = normalize_language(text_or(given.language, "")),
                             .normalize_text = given.no_itn == 0};
    // Before the audio is used up, so that the call can be repeated with better options.
    check_request(request, model->engine.named_model());

    std::vector<Input> inputs;
    for (harken_audio* audio : std::span(required(audios, "audio"), count)) {
      inputs.push_back(take_input(*required(audio, "audio")));
    }
    std::vector<Outcome> outcomes = transcribe(model->engine, std::move(inputs), request, observer);

    std::exception_ptr first_error;
    for (size_t i = 0; i < count; ++i) {
      for (const std::string& text : audios[i]->warnings) observer.log(LogLevel::kWarning, text);
      if (!outcomes[i].error) results[i] = new harken_result(std::move(outcomes[i].transcript));
      if (!first_error) first_error = outcomes[i].error;
    }
    if (first_error) std::rethrow_exception(first_error);
  });
}

const harken_transcript* harken_result_transcript(const harken_result* result) {
  return result != nullptr ? &result->transcript : nullptr;
}

const harken_segment* harken_result_segment(const harken_result* result, size_t index) {
  return result != nullptr && index < result->segments.size() ? &result->segments[index] : nullptr;
}

harken_status harken_result_format(const harken_result* result, const char* format,
                                   const char** text) {
  return guarded([&] {
    *required(text, "the output") = nullptr;
    const std::lock_guard lock(required(result, "result")->mutex);
    std::string formatted = format_transcript(result->source, required(format, "format"));
    *text = result->formatted.try_emplace(format, std::move(formatted)).first->second.c_str();
  });
}

void harken_result_free(harken_result* result) { delete result; }
