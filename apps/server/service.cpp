#include "server/service.h"

#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "server/fields.h"
#include "server/form.h"
#include "server/page.h"
#include "server/realtime.h"
#include "server/transcription.h"

namespace harken::server {
namespace {

constexpr std::string_view kTranscriptions = "/v1/audio/transcriptions";
constexpr std::string_view kTranslations = "/v1/audio/translations";
constexpr std::string_view kRealtime = "/v1/realtime";
constexpr std::string_view kModels = "/v1/models";
constexpr std::string_view kHealth = "/health";
constexpr std::string_view kMetrics = "/metrics";
constexpr std::string_view kPage = "/";
constexpr std::string_view kUnknown = "other";

constexpr const char* kPagePolicy =
    "default-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'";

const PageFile* find_page_file(std::string_view path) {
  const auto found = std::ranges::find(page_files(), path, &PageFile::path);
  return found != page_files().end() ? &*found : nullptr;
}

std::string_view route_of(const Request& request) {
  for (const auto route : {kTranscriptions, kTranslations, kRealtime, kModels, kHealth, kMetrics}) {
    if (request.path == route) return route;
  }
  if (request.path.starts_with("/v1/models/")) return kModels;
  return find_page_file(request.path) != nullptr ? kPage : kUnknown;
}

bool is_upload(std::string_view route) {
  return route == kTranscriptions || route == kTranslations;
}

// A part of something that is limited.
class Share {
 public:
  Share(std::atomic<int64_t>& used, int64_t most) : used_(used), most_(most) {}
  ~Share() { used_ -= amount_; }
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;

  bool grow_to(int64_t amount) {
    if (amount <= amount_) return true;
    const int64_t more = amount - std::exchange(amount_, amount);
    return (used_ += more) <= most_;
  }

 private:
  std::atomic<int64_t>& used_;
  const int64_t most_;
  int64_t amount_ = 0;
};

[[noreturn]] void refuse_as_busy(const std::string& what, const char* option) {
  throw ApiError{
      429, "server_busy",
      concat("the server has ", what, " already. Try again shortly, or raise its ", option, '.')};
}

class UploadAdmission final : public Admission {
 public:
  explicit UploadAdmission(Context& context)
      : most_mb_(context.limits.upload_mb),
        place_(context.metrics.requests_in_flight, context.limits.requests),
        bytes_(context.metrics.upload_bytes, 4 * most_mb_ << 20) {
    if (!place_.grow_to(1)) {
      refuse_as_busy(concat(context.limits.requests, " requests"), "--max-requests");
    }
  }

  void grow_to(uint64_t bytes) override {
    if (bytes > static_cast<uint64_t>(most_mb_ << 20)) {
      throw ApiError{
          413, "upload_too_large",
          concat("the upload is over ", most_mb_, " MB. Compress or split the audio, or ",
                 "raise the server's --max-upload-mb."),
          "file"};
    }
    if (!bytes_.grow_to(static_cast<int64_t>(bytes))) {
      refuse_as_busy("as much uploaded as it may hold", "--max-upload-mb");
    }
  }

 private:
  const int64_t most_mb_;
  Share place_;
  Share bytes_;
};

class StreamAdmission final : public Admission {
 public:
  explicit StreamAdmission(Context& context)
      : place_(context.metrics.live_sessions, context.limits.streams) {
    if (!place_.grow_to(1)) {
      refuse_as_busy(concat(context.limits.streams, " live sessions"), "--max-streams");
    }
  }

  void grow_to(uint64_t /*bytes*/) override {}

 private:
  Share place_;
};

}  // namespace

Service::Service(Context& context, Guard guard, std::function<int()> count_connections)
    : context_(context),
      guard_(std::move(guard)),
      count_connections_(std::move(count_connections)),
      started_at_(std::time(nullptr)) {}

void Service::admit(Request& request) {
  guard_.check_source(request);
  const std::string_view route = route_of(request);
  const bool is_get = request.method == "GET" || request.method == "HEAD";
  const bool is_preflight = request.method == "OPTIONS";
  if (route == kUnknown || (request.wants_websocket && route != kRealtime)) {
    throw ApiError{404, "not_found", "not found"};
  }
  if (is_preflight) return;
  if (is_upload(route) ? request.method != "POST" : !is_get) {
    throw ApiError{405, "wrong_method",
                   concat(route, " takes ", is_upload(route) ? "POST" : "GET")};
  }
  if (route != kPage && route != kHealth) guard_.check_key(request);
  if (!is_upload(route) && route != kRealtime) return;

  if (const std::optional<ApiError> failure = context_.device_failure()) throw ApiError(*failure);
  if (route == kRealtime) {
    if (!request.wants_websocket) throw ApiError{426, "wrong_protocol", "connect with a WebSocket"};
    request.admission = std::make_unique<StreamAdmission>(context_);
    return;
  }
  form_boundary(request.header("content-type"));
  request.admission = std::make_unique<UploadAdmission>(context_);
  request.admission->grow_to(request.content_length.value_or(0));
}

Response Service::refuse(const Request& request) {
  Response response = ApiError::current().response();
  if (response.status == 405) {
    response.headers.emplace_back("Allow", is_upload(route_of(request)) ? "POST" : "GET, HEAD");
  }
  return finish(request, std::move(response));
}

void Service::handle(Request request, std::shared_ptr<Exchange> exchange) {
  if (!request.admission) return exchange->respond(finish(request, describe(request)));
  workers_.run([this, request = std::make_shared<Request>(std::move(request)), exchange] {
    const std::string_view route = route_of(*request);
    Headers headers = usual_headers(*request);
    const int status = transcribe_upload(context_, std::move(*request), route == kTranslations,
                                         std::move(headers), *exchange);
    context_.metrics.count_response(route, status);
  });
}

std::string Service::subprotocol(const Request& request) {
  const auto offers = split_list(request.header("sec-websocket-protocol"), ',');
  return std::ranges::count(offers, "realtime") > 0 ? "realtime" : "";
}

std::shared_ptr<Conversation> Service::converse(Request request,
                                                std::shared_ptr<WebSocket> socket) {
  context_.metrics.count_response(kRealtime, 101);
  return start_realtime(context_, workers_, std::move(request), std::move(socket));
}

Response Service::describe(const Request& request) const {
  if (request.method == "OPTIONS") return {};
  if (const PageFile* file = find_page_file(request.path)) {
    return {200,
            {{"Content-Type", std::string(file->type)},
             {"Content-Security-Policy", kPagePolicy},
             {"Cache-Control", "no-cache"}},
            std::string(file->content)};
  }
  const std::optional<ApiError> failure = context_.device_failure();
  if (request.path == kHealth) {
    return failure ? json_response({{"status", "failed"}, {"error", failure->json()}}, 503)
                   : json_response({{"status", "ok"}});
  }
  const harken_model_info& model = context_.model.info();
  if (request.path == kMetrics) {
    return {200,
            {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}},
            context_.metrics.text(model, !failure, count_connections_())};
  }
  if (request.path != kModels) {
    return json_response(model_json(std::string_view(request.path).substr(kModels.size() + 1)));
  }
  return json_response({{"object", "list"}, {"data", Json::array({model_json(model.name)})}});
}

// Every name stands for the loaded model.
Json Service::model_json(std::string_view id) const {
  const harken_model_info& model = context_.model.info();
  return {{"id", id},
          {"object", "model"},
          {"created", started_at_},
          {"owned_by", "harken"},
          {"device", model.device},
          {"can_prompt", model.can_prompt != 0},
          {"can_translate", model.can_translate != 0}};
}

Headers Service::usual_headers(const Request& request) const {
  Headers headers = guard_.cors_headers(request);
  headers.emplace_back("X-Content-Type-Options", "nosniff");
  return headers;
}

Response Service::finish(const Request& request, Response response) {
  context_.metrics.count_response(route_of(request), response.status);
  std::ranges::move(usual_headers(request), std::back_inserter(response.headers));
  return response;
}

}  // namespace harken::server
