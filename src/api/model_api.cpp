#include "api/model_api.h"

#include "api/boundary.h"
#include "backends/diagnosis.h"
#include "base/json_writing.h"

using namespace harken;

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

}  // namespace

Observer harken_model::observer(harken_progress_callback progress, void* user_data) const {
  return {log, make_observer(nullptr, progress, user_data).on_progress};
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
    const std::string text = kind == "txt" ? describe(found) : dump(found, 2) + '\n';
    write(user_data, text.c_str());
    const Diagnosis& problem = found.at("problem");
    if (!problem.is_null()) fail(ErrorCode::kDevice, problem.get<std::string>());
  });
}
