#include "server/transcription.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/error.h"
#include "server/form.h"
#include "server/transcript_json.h"
#include "server/wishes.h"

namespace harken::server {
namespace {

std::string text_field(const Form& form, std::string_view name) {
  return std::string(form.first(name).value_or(""));
}

std::optional<bool> flag_field(const Form& form, const std::string& name) {
  const std::string value = ascii_lowercase(text_field(form, name));
  if (value.empty()) return std::nullopt;
  if (value == "true" || value == "1") return true;
  if (value == "false" || value == "0") return false;
  reject_value(name, name + " is " + quote(value) + ", but must be true or false.");
}

Wishes wishes_of(const Form& form) {
  Wishes wishes = {.language = text_field(form, "language"),
                   .prompt = text_field(form, "prompt"),
                   .script = text_field(form, "script"),
                   .itn = flag_field(form, "itn")};
  if (const auto languages = form.all("languages"); !languages.empty()) {
    wishes.language = languages.size() == 1 ? languages[0] : "auto";
  }
  for (const char* name : {"hotwords", "keywords"}) {
    for (const std::string_view list : form.all(name)) wishes.hotwords.append(list) += '\n';
  }
  return wishes;
}

// How the answer should look.
struct Shape {
  Shape(const Form& form, bool is_translation)
      : format(text_field(form, "response_format")),
        streams(flag_field(form, "stream").value_or(false)),
        lists_languages(text_field(form, "model").starts_with("gpt-transcribe")),
        tags(std::ranges::count(form.all("include"), "tags") > 0),
        subtitles(std::ranges::count(form.all("include"), "subtitles") > 0),
        detail{is_translation} {
    if (format.empty()) format = "json";
    if (format != "json" && format != "text" && !is_verbose() && !is_subtitles()) {
      reject_value("response_format", "there is no response_format " + quote(format) +
                                          ". Use json, text, srt, vtt or verbose_json.");
    }
    if (streams && is_subtitles()) {
      reject_value("stream", format + " cannot be streamed. Leave stream out, or use json.");
    }
    const std::vector<std::string_view> levels = form.all("timestamp_granularities");
    for (const std::string_view level : levels) {
      if (level == "word" || level == "segment") continue;
      reject_value("timestamp_granularities",
                   "there is no granularity " + quote(level) + ". Use word or segment.");
    }
    detail.words = std::ranges::count(levels, "word") > 0;
    if (detail.words && !is_verbose()) {
      reject_value("timestamp_granularities", "word times need response_format=verbose_json.");
    }
  }

  bool is_verbose() const { return format == "verbose_json"; }
  bool is_subtitles() const { return format == "srt" || format == "vtt"; }

  Json document(const Result& result) const {
    Json json = {{"text", result.text()}};
    if (lists_languages) {
      Json& languages = json["languages"] = Json::array();
      for (const harken_segment& segment : result.segments()) add_language(languages, segment);
    }
    if (tags) add_tags(json, result);
    if (is_verbose()) json.update(verbose_json(result, detail));
    if (subtitles) json.update({{"srt", result.format("srt")}, {"vtt", result.format("vtt")}});
    return json;
  }

  Response response(const Result& result) const {
    if (format == "json" || is_verbose()) return json_response(document(result));
    const char* type = format == "vtt" ? "text/vtt; charset=utf-8" : "text/plain; charset=utf-8";
    return {
        200, {{"Content-Type", type}}, std::string(result.format(is_subtitles() ? format : "txt"))};
  }

  std::string format;
  bool streams;
  bool lists_languages;  // as only that one of OpenAI's models does
  bool tags;
  bool subtitles;
  Detail detail;
};

class Transcription {
 public:
  Transcription(Context& context, Request request, Headers headers, Exchange& exchange)
      : context_(context),
        request_(std::move(request)),
        headers_(std::move(headers)),
        exchange_(exchange) {}

  int run(bool is_translation) {
    try {
      const Result result = transcribe(is_translation);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - request_.start;
      context_.metrics.count_transcription(taken.count());
      context_.metrics.file_audio_ms += std::llround(1000 * result.transcript().duration_seconds);
      if (shape_->streams) {
        Json done = shape_->document(result);
        done["type"] = "transcript.text.done";
        done.erase("usage");  // which here could only count tokens
        send_event(done, true);
      } else {
        respond(shape_->response(result));
      }
      return 200;
    } catch (...) {
      const ApiError error = context_.explain_failure();
      has_begun_ ? send_event({{"type", "error"}, {"error", error.json()}}, true)
                 : respond(error.response());
      return error.status;
    }
  }

 private:
  Result transcribe(bool is_translation) {
    const Form form(request_.header("content-type"), request_.body);
    const std::optional<std::string_view> file = form.first("file");
    if (!file) reject_value("file", "missing multipart field: file");
    if (file->empty()) reject_value("file", "uploaded file is empty");
    shape_.emplace(form, is_translation);
    const WishedOptions wished(context_, wishes_of(form));

    harken_transcribe_options options = wished.options;
    options.translate = is_translation ? 1 : 0;
    options.no_word_times =
        shape_->is_verbose() || shape_->is_subtitles() || shape_->subtitles ? 0 : 1;
    options.user_data = this;
    options.progress = on_progress;
    options.segment = shape_->streams ? on_segment : nullptr;
    try {
      // Its own name is not passed on, since warnings about it go to the log.
      const Audio audio = Audio::bytes(std::as_bytes(std::span(*file)), "the upload");
      return context_.model.transcribe(audio, options);
    } catch (const Exception&) {
      if (!is_too_long_) throw;
      throw ApiError{413, "audio_too_long",
                     concat("the audio is longer than ", context_.limits.audio_minutes,
                            " minutes. Split it, or raise the server's --max-audio-minutes."),
                     "file"};
    }
  }

  static int32_t on_progress(void* transcription, const harken_progress* progress) {
    auto& self = *static_cast<Transcription*>(transcription);
    // Others may be waiting for the same download, so it is left to finish.
    if (progress->activity != HARKEN_TRANSCRIBING) return 0;
    self.is_too_long_ =
        std::max(progress->done, progress->total) > 60.0 * self.context_.limits.audio_minutes;
    return self.is_too_long_ || self.exchange_.is_abandoned() ? 1 : 0;
  }

  static void on_segment(void* transcription, size_t /*input*/, const harken_segment* segment,
                         const char* added_text) {
    auto& self = *static_cast<Transcription*>(transcription);
    Json event = {{"type", "transcript.text.delta"}, {"delta", added_text}};
    if (self.shape_->tags) add_tags(event, *segment);
    if (self.shape_->is_verbose()) {
      event["segment"] = segment_json(*segment, self.segments_sent_++, self.shape_->detail.words);
    }
    self.send_event(event, false);
  }

  // The request's place is given up first, since its client may send the next at once.
  void respond(Response response) {
    request_.admission.reset();
    response.headers.insert(response.headers.end(), headers_.begin(), headers_.end());
    exchange_.respond(std::move(response));
  }

  // The stream begins with its first event, so that an early failure has a status of its own.
  void send_event(const Json& event, bool is_last) {
    if (!std::exchange(has_begun_, true)) {
      headers_.emplace_back("Content-Type", "text/event-stream; charset=utf-8");
      headers_.emplace_back("Cache-Control", "no-store");
      headers_.emplace_back("X-Accel-Buffering", "no");  // for nginx
      exchange_.begin_stream({200, headers_});
    }
    if (is_last) request_.admission.reset();
    exchange_.stream("data: " + dump(event) + (is_last ? "\n\ndata: [DONE]\n\n" : "\n\n"), is_last);
  }

  Context& context_;
  Request request_;
  Headers headers_;
  Exchange& exchange_;
  std::optional<Shape> shape_;
  bool is_too_long_ = false;
  bool has_begun_ = false;
  size_t segments_sent_ = 0;
};

}  // namespace

int transcribe_upload(Context& context, Request request, bool is_translation, Headers headers,
                      Exchange& exchange) {
  return Transcription(context, std::move(request), std::move(headers), exchange)
      .run(is_translation);
}

}  // namespace harken::server
