#include "api/transcribe_api.h"

#include <utility>

#include "api/boundary.h"
#include "api/result_api.h"
#include "pipeline/model_choice.h"
#include "text/hotwords.h"

using namespace harken;

struct harken_hotwords {
  std::shared_ptr<const Hotwords> list;
};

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
  check_request(order.request, model.engine.named_model());
  return order;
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
    const Observer observer = required(model, "model")->observer(given.progress, given.user_data);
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
