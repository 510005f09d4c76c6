#include "hub/http.h"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <new>

#include "base/ascii.h"
#include "base/error.h"

namespace harken {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kTickMs = 50;

// One request, with its redirects. It is driven through libcurl's multi interface, because the
// blocking one looks up only once a second while it waits, which is too slow for cancelling.
class Exchange {
 public:
  Exchange(CURLM* multi, const HubSettings& settings, const HttpRequest& request)
      : multi_(multi), settings_(settings), request_(request) {
    if (!easy_) throw std::bad_alloc();
    configure();
    curl_multi_add_handle(multi_, easy_.get());
  }
  ~Exchange() { curl_multi_remove_handle(multi_, easy_.get()); }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  HttpResponse run() {
    while (true) {
      int count = 0;
      const CURLMcode code = curl_multi_perform(multi_, &count);
      if (thrown_) std::rethrow_exception(thrown_);
      if (code != CURLM_OK) return failed(curl_multi_strerror(code));
      if (const CURLMsg* done = curl_multi_info_read(multi_, &count)) {
        if (done->data.result == CURLE_OK || ended_by_caller_) return response_;
        return failed(explain(done->data.result));
      }
      if (Clock::now() - last_heard_ > settings_.patience) {
        const std::chrono::duration<double> seconds = settings_.patience;
        return failed(concat("nothing arrived for ", seconds.count(),
                             " s (HF_HUB_DOWNLOAD_TIMEOUT can allow more)"));
      }
      request_.on_tick();
      curl_multi_poll(multi_, nullptr, 0, kTickMs, nullptr);
    }
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  void configure() {
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_NOBODY, request_.on_body ? 0L : 1L);
    if (request_.first_byte > 0) set(CURLOPT_RANGE, concat(request_.first_byte, "-").c_str());
    set(CURLOPT_USERAGENT, HARKEN_USER_AGENT);
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    set(CURLOPT_QUICK_EXIT, 1L);  // giving up does not wait for a name lookup that hangs
#endif
    // Sizes and ranges must be those of the file itself.
    set(CURLOPT_ACCEPT_ENCODING, "identity");
    if (!settings_.token.empty()) {
      // libcurl withholds this header when a redirect changes the host, port or scheme.
      headers_.reset(
          curl_slist_append(nullptr, ("Authorization: Bearer " + settings_.token).c_str()));
      set(CURLOPT_HTTPHEADER, headers_.get());
    }
    configure_trust();
    set(CURLOPT_ERRORBUFFER, detail_.data());
    set(CURLOPT_HEADERFUNCTION, &receive<&Exchange::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &receive<&Exchange::take_body>);
    set(CURLOPT_WRITEDATA, this);
  }

  void configure_trust() {
    if (!settings_.certificate_file.empty()) {
      set(CURLOPT_CAINFO, settings_.certificate_file.c_str());
      set(CURLOPT_PROXY_CAINFO, settings_.certificate_file.c_str());
    }
    if (!settings_.certificate_folder.empty()) {
      set(CURLOPT_CAPATH, settings_.certificate_folder.c_str());
      set(CURLOPT_PROXY_CAPATH, settings_.certificate_folder.c_str());
    }
#ifdef _WIN32
    // As browsers do. A company's own authority often has no list of revoked certificates.
    set(CURLOPT_SSL_OPTIONS, long{CURLSSLOPT_REVOKE_BEST_EFFORT});
    set(CURLOPT_PROXY_SSL_OPTIONS, long{CURLSSLOPT_REVOKE_BEST_EFFORT});
#endif
  }

  // Exceptions must not pass through libcurl's frames.
  template <bool (Exchange::*Take)(std::string_view)>
  static size_t receive(char* data, size_t /*one*/, size_t size, void* exchange) {
    auto& self = *static_cast<Exchange*>(exchange);
    try {
      if (size == 0 || (self.*Take)({data, size})) {
        self.last_heard_ = Clock::now();
        return size;
      }
      self.ended_by_caller_ = true;
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
    return 0;
  }

  bool take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      response_ = {};
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      response_.headers[ascii_lowercase(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
    } else if (trimmed(line).empty()) {
      long status = 0;
      curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &status);
      response_.status = static_cast<int>(status);
      return request_.on_headers(response_);
    }
    return true;
  }

  bool take_body(std::string_view bytes) { return request_.on_body && request_.on_body(bytes); }

  std::string explain(CURLcode code) const {
    const bool is_distrust =
        code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    return concat(trimmed(detail_[0] != 0 ? detail_.data() : curl_easy_strerror(code)),
                  is_distrust ? " (to trust an authority of your own, set SSL_CERT_FILE to a PEM "
                                "file of its certificates)"
                              : "");
  }

  HttpResponse failed(std::string_view reason) {
    response_.failure = trimmed(reason);
    return response_;
  }

  CURLM* multi_;
  const HubSettings& settings_;
  const HttpRequest& request_;
  HttpResponse response_;
  Clock::time_point last_heard_ = Clock::now();
  bool ended_by_caller_ = false;
  std::exception_ptr thrown_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr,
                                                                       curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpClient::HttpClient(HubSettings settings) : settings_(std::move(settings)) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) {
    fail(ErrorCode::kNetwork, "cannot start libcurl: ", curl_easy_strerror(started));
  }
  multi_.reset(curl_multi_init());
  if (!multi_) throw std::bad_alloc();
}

HttpResponse HttpClient::send(const HttpRequest& request) {
  if (settings_.offline) return {.failure = "HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set"};
  return Exchange(multi_.get(), settings_, request).run();
}

void HttpClient::CloseConnections::operator()(void* multi) const { curl_multi_cleanup(multi); }

}  // namespace harken
