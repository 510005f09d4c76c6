// The network thread reads the client's events and pushes their sound. A worker follows each
// stretch of that in turn, and answers.
#include "server/realtime.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "server/realtime_items.h"
#include "server/session_settings.h"

namespace harken::server {
namespace {

using Ending = Stretch::Ending;

constexpr int64_t kBytesPerSecond = HARKEN_SAMPLE_RATE * sizeof(float);
constexpr uint16_t kGoingAway = 1001;
constexpr uint16_t kInternalError = 1011;

Json parse_event(std::string_view text) {
  constexpr int kMostValues = 20000;
  if (has_more_values(text, kMostValues)) {
    throw ApiError{400, "invalid_json", "the event has over 20,000 values"};
  }
  Json event = Json::parse(text, nullptr, false);
  if (!event.is_object() || !event["type"].is_string()) {
    throw ApiError{400, "invalid_json", "each message must be a JSON object with a type"};
  }
  return event;
}

class Session final : public Conversation {
 public:
  Session(Context& context, Request request, std::shared_ptr<WebSocket> socket)
      : context_(context),
        admission_(std::move(request.admission)),
        sender_(std::move(socket)),
        id_(sender_.new_id("sess")),
        options_(std::make_unique<WishedOptions>(context, Wishes())) {
    sender_.is_beta =
        request.header("openai-beta").find("realtime=v1") != std::string_view::npos ||
        request.header("sec-websocket-protocol").find("openai-beta") != std::string_view::npos;
    describe(sender_.is_beta ? "transcription_session.created" : "session.created");
  }

  ~Session() override { context_.metrics.live_backlog_bytes -= backlog_bytes_; }

  void on_message(std::string_view text) override {
    if (is_shutting_down_) return;
    Json event;
    try {
      event = parse_event(text);
      dispatch(event["type"].get<std::string>(), event);
    } catch (...) {
      Json error = context_.explain_failure().json();
      if (event["event_id"].is_string()) error["event_id"] = event["event_id"];
      sender_.send("error", {{"error", error}});
    }
  }

  // A client's pings wait behind the audio that is not read, and it may give up on them. So beyond
  // its own few seconds, a session may take from a store that all share.
  bool is_full() override {
    constexpr size_t kMostStretches = 16;
    constexpr int64_t kOwnBytes = 30 * kBytesPerSecond;
    const std::lock_guard lock(mutex_);
    count_backlog();
    const int64_t shared_bytes = int64_t{context_.limits.upload_mb} << 20;
    return stretches_.size() >= kMostStretches ||
           (backlog_bytes_ > kOwnBytes && context_.metrics.live_backlog_bytes > shared_bytes);
  }

  void on_shutdown() override {
    if (open_ || (!settings_.detects_turns && uncommitted_seconds_ > 0)) {
      end_stretch(settings_.detects_turns ? Ending::kUpdate : Ending::kCommit);
    }
    const std::lock_guard lock(mutex_);
    is_shutting_down_ = true;
    news_.notify_one();
  }

  void on_closed() override {
    admission_.reset();
    const std::lock_guard lock(mutex_);
    for (const auto& stretch : stretches_) stretch->live.cancel();
    is_shutting_down_ = true;
    news_.notify_one();
  }

  // The worker's part.
  void answer() {
    Items items(sender_, context_.metrics);
    try {
      while (const std::shared_ptr<Stretch> stretch = first_stretch()) {
        items.follow(*stretch);
        const std::lock_guard lock(mutex_);
        stretches_.pop_front();
        count_backlog();
      }
      sender_.socket->close(kGoingAway, "the server is stopping");
    } catch (...) {
      const ApiError error = context_.explain_failure();
      items.fail(error);
      sender_.send("error", {{"error", error.json()}});
      sender_.socket->close(kInternalError, error.code);
    }
  }

 private:
  // Under the lock.
  void count_backlog() {
    double seconds = 0;
    for (const auto& stretch : stretches_) seconds += stretch->live.backlog_seconds();
    const int64_t bytes = std::llround(seconds * kBytesPerSecond);
    context_.metrics.live_backlog_bytes += bytes - std::exchange(backlog_bytes_, bytes);
  }

  std::shared_ptr<Stretch> first_stretch() {
    std::unique_lock lock(mutex_);
    news_.wait(lock, [&] { return !stretches_.empty() || is_shutting_down_; });
    return stretches_.empty() ? nullptr : stretches_.front();
  }

  void dispatch(const std::string& type, Json& event) {
    if (type == "input_audio_buffer.append") {
      append(event["audio"]);
    } else if (type == "input_audio_buffer.commit") {
      if (uncommitted_seconds_ == 0) {
        throw ApiError{400, "input_audio_buffer_commit_empty",
                       "there is no audio to commit. Append some first."};
      }
      end_stretch(Ending::kCommit);
    } else if (type == "input_audio_buffer.clear") {
      if (uncommitted_seconds_ > 0) end_stretch(Ending::kClear);
      sender_.send("input_audio_buffer.cleared");
    } else if (type == "session.update" || type == "transcription_session.update") {
      update(event["session"]);
      if (type != "session.update") sender_.is_beta = true;
      describe(type + 'd');
    } else {
      reject_value("type", "this server only transcribes, and has no event " + quote(type) +
                               ". Use session.update, or input_audio_buffer.append, .commit or "
                               ".clear.");
    }
  }

  void describe(const std::string& type) {
    sender_.send(type,
                 {{"session", settings_.json(id_, context_.model.info().name, sender_.is_beta)}});
  }

  void update(const Json& session) {
    if (!session.is_object()) reject_value("session", "the event needs a session object");
    SessionSettings settings = settings_.updated(session);
    if (settings == settings_) return;
    auto options = std::make_unique<WishedOptions>(context_, settings.wishes);
    const Live trial(context_.model, options->options);  // so that a refusal changes nothing
    if (open_) end_stretch(Ending::kUpdate);
    if (settings.encoding != settings_.encoding) bytes_.clear();
    settings_ = std::move(settings);
    options_ = std::move(options);
  }

  void append(const Json& audio) {
    const std::optional<std::string> bytes =
        audio.is_string() ? decode_base64(audio.get_ref<const std::string&>()) : std::nullopt;
    if (!bytes) reject_value("audio", "the audio must be base64 text");
    if (!settings_.detects_turns && uncommitted_seconds_ > 60.0 * context_.limits.audio_minutes) {
      throw ApiError{
          413, "audio_too_long",
          concat("over ", context_.limits.audio_minutes,
                 " minutes of audio await a commit, so this was not added. Commit first."),
          "audio"};
    }
    const std::vector<float> samples = take_samples(bytes_ += *bytes, settings_.encoding);
    if (samples.empty()) return;
    const double seconds = static_cast<double>(samples.size()) / settings_.sample_rate;
    Stretch& stretch = open_stretch();
    stretch.seconds = stretch.seconds + seconds;
    stretch.live.push(samples);
    clock_seconds_ += seconds;
    uncommitted_seconds_ += seconds;
    context_.metrics.live_audio_us += std::llround(seconds * 1e6);
  }

  Stretch& open_stretch() {
    if (open_) return *open_;
    const harken_live_options options = {.sample_rate = settings_.sample_rate,
                                         .pause_ms = settings_.pause_ms};
    open_.reset(new Stretch{Live(context_.model, options_->options, options),
                            settings_.detects_turns, clock_seconds_});
    const std::lock_guard lock(mutex_);
    stretches_.push_back(open_);
    news_.notify_one();
    return *open_;
  }

  void end_stretch(Ending ending) {
    open_stretch().ending = ending;
    std::exchange(open_, nullptr)->live.finish();
    if (ending == Ending::kUpdate) return;
    uncommitted_seconds_ = 0;
    bytes_.clear();
  }

  Context& context_;
  std::unique_ptr<Admission> admission_;
  EventSender sender_;
  const std::string id_;

  // These are the network thread's.
  SessionSettings settings_;
  std::unique_ptr<WishedOptions> options_;
  std::shared_ptr<Stretch> open_;
  std::string bytes_;
  double clock_seconds_ = 0;
  double uncommitted_seconds_ = 0;

  std::mutex mutex_;
  std::condition_variable news_;
  std::deque<std::shared_ptr<Stretch>> stretches_;
  int64_t backlog_bytes_ = 0;      // as last counted
  bool is_shutting_down_ = false;  // only the network thread sets it
};

}  // namespace

std::shared_ptr<Conversation> start_realtime(Context& context, Workers& workers, Request request,
                                             std::shared_ptr<WebSocket> socket) {
  auto session = std::make_shared<Session>(context, std::move(request), std::move(socket));
  workers.run([session] { session->answer(); });
  return session;
}

}  // namespace harken::server
