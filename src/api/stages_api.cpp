#include "pipeline/stages.h"

#include "api/boundary.h"
#include "api/result_api.h"
#include "api/transcribe_api.h"
#include "models/sanm_encoder.h"
#include "text/unicode.h"

using namespace harken;

static_assert(HARKEN_FEATURE_WIDTH == kFeatureWidth);

harken_status harken_find_speech(harken_model* model, harken_audio* audio,
                                 const harken_speech_options* options, harken_speech_callback visit,
                                 void* user_data) {
  return guarded([&] {
    const harken_speech_options given = complete(options);
    required(visit, "visit");
    if (required(model, "model")->engine.vad() == nullptr) {
      fail(ErrorCode::kUnsupported,
           "there is no VAD to find speech with. Load the model with one.");
    }
    if (required(audio, "audio")->is_split) {
      fail(ErrorCode::kUnsupported,
           "speech is found in the channels together. Open the audio without splitting them.");
    }
    const bool as_port =
        within(given.endpointing, 0, 1, "endpointing") == HARKEN_ENDPOINTING_FUNASR;
    const int64_t max_ms =
        given.max_ms == 0 ? 30'000 : within(given.max_ms, as_port ? 1 : 1000, INT32_MAX, "max_ms");
    const auto on_speech = [&](int64_t start, int64_t end) {
      visit(user_data, seconds(start), seconds(end));
    };
    const Observer observer = model->observer(given.progress, user_data);
    find_speech(model->engine, take_input(*audio),
                {as_port, max_ms * kSampleRate / 1000, on_speech}, observer);
    pass_on_messages(*audio, observer);
  });
}

harken_status harken_transcribe_features(harken_model* model, const float* features, size_t rows,
                                         const harken_transcribe_options* options,
                                         harken_result** result) {
  return create(result, [&] {
    if (rows > 0) required(features, "features");
    const LoadedModel* named = required(model, "model")->engine.named_model();
    if (named == nullptr || !named->abilities.can_read_features) {
      fail(ErrorCode::kUnsupported,
           "only SenseVoice and Paraformer read these features. Name one of them.");
    }
    const harken_transcribe_options given = complete(options);
    Order order = order_for(*model, given);
    order.request.from_features = true;
    const Observer observer = model->observer(given.progress, given.user_data);
    return std::make_unique<harken_result>(
        transcribe_features(model->engine, {features, rows * kFeatureWidth}, order, observer));
  });
}

const char* harken_separator(const char* before, const char* after) {
  const char* separator = "";
  guarded([&] {
    // Only the two characters that meet matter, and the ends may be cut anywhere.
    constexpr size_t kLongestCharacter = 4;
    const std::string_view left = required(before, "before");
    const std::string_view right = required(after, "after");
    std::string text = encode_utf8(
        code_points(left.substr(left.size() - std::min(left.size(), kLongestCharacter))));
    const size_t seam = text.size();
    append_sentence(text, encode_utf8(code_points(right.substr(0, kLongestCharacter))));
    if (text[seam] == ' ' && !right.starts_with(' ') && !left.ends_with(' ')) separator = " ";
  });
  return separator;
}
