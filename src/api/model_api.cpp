#include "api/model_api.h"

#include <utility>

#include "api/audio_api.h"
#include "api/boundary.h"
#include "api/result_api.h"
#include "backends/diagnosis.h"
#include "pipeline/model_choice.h"
#include "pipeline/transcribe.h"
#include "text/hotwords.h"

using namespace harken;

struct harken_hotwords {
  std::shared_ptr<const Hotwords> list;
};

namespace {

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
                 .precision = kPrecisions[within(given.precision, 0, 1, "precision")],
                 .kernel_folder = path_from_utf8(text_or(given.kernel_folder, "")),
                 .kernels_first = given.kernels_first != 0,
                 .skip_check = given.skip_check != 0},
      .timestamps = given.no_timestamps == 0,
      .warns_of_unused_card = given.no_gpu_warning == 0};
  if (given.step_ms != 0) options.runner.step_seconds = given.step_ms / 1000.0;
  if (given.memory_mb != 0) options.runner.memory_bytes = size_t{given.memory_mb} << 20;
  return options;
}

Order order_of(const harken_transcribe_options& given) {
  constexpr int kMostBeams = 1024;  // each model has a limit of its own
  Order order = {.request = {.language = normalize_language(text_or(given.language, "")),
                             .normalize_text = given.no_itn == 0,
                             .word_times = given.no_word_times == 0,
                             .translate = given.translate != 0,
                             .beams = within(given.beams, 0, kMostBeams, "beams"),
                             .prompt = text_or(given.prompt, ""),
                             .list_tokens = given.list_tokens != 0}};
  if (within(given.script, 0, 1, "script") == HARKEN_SCRIPT_TRADITIONAL)
    order.script = Script::kTraditional;
  if (given.hotwords != nullptr && !given.hotwords->list->empty()) {
    order.request.hotwords = given.hotwords->list;
  }
  if (given.segment != nullptr) {
    order.on_segment = [given](size_t input, const Segment& segment, const char* added_text) {
      given.segment(given.user_data, input, SegmentView(segment).get(), added_text);
    };
  }
  return order;
}

}  // namespace

Input harken::take_input(harken_audio& audio) {
  if (std::exchange(audio.transcribed, true)) {
    fail(ErrorCode::kInvalidArgument, audio.name, " has been transcribed already. Open it again.");
  }
  Input input = {.name = audio.name, .is_split = audio.is_split};
  for (const std::unique_ptr<AudioSource>& side : audio.sides) input.sides.emplace_back(*side);
  if (audio.sides.empty()) input.sides.emplace_back(audio.samples);
  return input;
}

void harken::pass_on_messages(harken_audio& audio, const Observer& observer) {
  for (const auto& [level, text] : std::exchange(audio.messages, {})) observer.log(level, text);
}

Order harken::order_for(const harken_model& model, const harken_transcribe_options& given) {
  Order order = order_of(given);
  check_request(order.request, model.engine.named_model());
  return order;
}

harken_status harken_model_load(const char* name, const harken_model_options* options,
                                harken_model** model) {
  return create(model, [&] {
    const harken_model_options given = complete(options);
    return std::make_unique<harken_model>(
        engine_options(name, given), make_observer(given.log, given.progress, given.user_data));
  });
}

void harken_model_free(harken_model* model) { delete model; }

int32_t harken_model_concurrency(const harken_model* model) {
  return model != nullptr ? model->engine.concurrency() : 0;
}

harken_status harken_model_describe(harken_model* model, const harken_model_info** info) {
  return guarded([&] {
    *required(info, "the output") = nullptr;
    const LoadedModel* named = required(model, "model")->engine.named_model();
    const std::lock_guard lock(model->mutex);
    const std::shared_ptr<const Device> device =
        named != nullptr ? named->runner->device() : model->engine.device();
    if (model->descriptions.empty() || model->descriptions.back().device != device->name()) {
      ModelDescription& now = model->descriptions.emplace_back(
          ModelDescription{device->name(), device->set, device->reason()});
      now.info = {.name = named != nullptr ? named->name.c_str() : "auto",
                  .device = now.device.c_str(),
                  .can_prompt = named == nullptr || named->abilities.can_prompt ? 1 : 0,
                  .can_translate = named == nullptr || named->abilities.can_translate ? 1 : 0,
                  .kernels = now.kernels.c_str(),
                  .reason = now.reason.c_str(),
                  .card = device->card,
                  .gpu_unused = device->is_second_best() ? 1 : 0};
    }
    *info = &model->descriptions.back().info;
  });
}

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
    // Before the audio is used up, so that the call can be repeated with better options.
    const Order order = order_for(*model, given);

    std::vector<Input> inputs;
    for (harken_audio* audio : std::span(required(audios, "audio"), count)) {
      inputs.push_back(take_input(*required(audio, "audio")));
      pass_on_messages(*audio, observer);
    }
    std::vector<Outcome> outcomes = transcribe(model->engine, std::move(inputs), order, observer);

    std::exception_ptr first_error;
    for (size_t i = 0; i < count; ++i) {
      pass_on_messages(*audios[i], observer);
      if (!outcomes[i].error) results[i] = new harken_result(std::move(outcomes[i].transcript));
      audios[i]->failure = outcomes[i].error;
      if (!first_error) first_error = outcomes[i].error;
    }
    if (first_error) std::rethrow_exception(first_error);
  });
}

harken_status harken_hotwords_create(const char* list, size_t size, const char* name,
                                     harken_hotwords** hotwords) {
  return create(hotwords, [&] {
    if (size > 0) required(list, "list");
    return std::make_unique<harken_hotwords>(harken_hotwords{std::make_shared<const Hotwords>(
        std::string_view(list, size), text_or(name, "the hotwords"))});
  });
}

void harken_hotwords_free(harken_hotwords* hotwords) { delete hotwords; }
