// A connection that speaks HTTP/1.0 or 1.1, one request at a time.
#pragma once

#include "server/websocket_connection.h"

#include <boost/asio/write.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/ascii.h"
#include "base/error.h"

namespace harken::server {

class HttpConnection final : public Connection, public Exchange {
 public:
  HttpConnection(Site& site, Loop& loop, Socket socket)
      : Connection(site, loop), socket_(std::move(socket)) {}

  void start() {
    enlist();
    guarded([this] {
      socket_.set_option(asio::ip::tcp::no_delay(true));
      read_head();
    })();
  }

  void respond(Response response) override {
    post([this, response = std::move(response)]() mutable { send_whole(std::move(response)); });
  }

  void begin_stream(Response response) override {
    post([this, response = std::move(response)]() mutable {
      keeps_alive_ = keeps_alive_ && has_chunks_;
      if (has_chunks_) response.headers.emplace_back("Transfer-Encoding", "chunked");
      send(head_of(response), false);
    });
  }

  void stream(std::string part, bool is_last) override {
    post([this, part = std::move(part), is_last] {
      if (!has_chunks_) return send(part, is_last);
      send(concat(std::hex, part.size(), "\r\n", part, "\r\n", is_last ? "0\r\n\r\n" : ""),
           is_last);
    });
  }

  bool is_abandoned() const override { return is_closed_; }

  // A request may be on its way, so an idle connection gets a moment.
  void drain() override {
    if (stage_ == Stage::kHead || stage_ == Stage::kLingering) set_deadline(Clock::now() + kMoment);
  }

 private:
  enum class Stage { kHead, kBody, kAnswering, kLingering };

  static constexpr std::chrono::milliseconds kMoment{300};
  static constexpr size_t kBlock = 64 << 10;

  void release() override {
    NetworkError ignored;
    socket_.close(ignored);
    request_ = {};
  }

  void read_head() {
    stage_ = Stage::kHead;
    request_ = {};
    set_deadline(Clock::now() + (site_.is_draining ? kMoment : site_.options.idle));
    if (is_watching_) {  // that read comes back here
      if (buffer_.size() > 0) socket_.cancel();
      return;
    }
    parser_.emplace();
    parser_->header_limit(32 << 10);
    parser_->body_limit(UINT64_MAX);  // the handler has its own
    beast::http::async_read_header(socket_, buffer_, *parser_, attempt([this] { on_head(); }));
  }

  // A completion of a read, whose failure is answered if anyone is there to hear it.
  template <class Action>
  std::function<void(NetworkError, size_t)> attempt(Action action) {
    return guarded([this, action](const NetworkError& error, size_t /*size*/) {
      using Fault = beast::http::error;
      const bool is_malformed = error.category() == make_error_code(Fault::bad_method).category() &&
                                error != Fault::end_of_stream && error != Fault::partial_message;
      if (error && !is_malformed) return close();
      try {
        if (error == Fault::header_limit) throw Refusal{431, "the headers are over 32 KB"};
        if (error) throw Refusal{400, "this is not valid HTTP: " + error.message()};
        action();
      } catch (...) {
        keeps_alive_ = false;
        stage_ = Stage::kAnswering;
        Response refusal = site_.handler->refuse(request_);
        request_ = {};
        parser_.reset();
        send_whole(std::move(refusal));
      }
    });
  }

  void on_head() {
    const auto& head = parser_->get();
    const std::string target(head.target());
    request_.method = std::string(head.method_string());
    request_.path = target.substr(0, target.find('?'));
    for (const auto& field : head) {
      request_.headers.emplace_back(ascii_lowercase(std::string(field.name_string())),
                                    std::string(field.value()));
    }
    if (parser_->content_length()) request_.content_length = *parser_->content_length();
    request_.wants_websocket = beast::websocket::is_upgrade(head);
    request_.start = body_start_ = Clock::now();
    keeps_alive_ = head.keep_alive();
    has_chunks_ = head.version() >= 11;
    wants_body_ = request_.method != "HEAD";

    if (is_surplus_) throw Refusal{503, "the server has too many connections. Try again shortly."};
    site_.handler->admit(request_);
    if (request_.wants_websocket) {
      std::make_shared<WebSocketConnection>(site_, loop_, std::move(socket_))
          ->start(head, std::move(request_));
      return close();
    }
    if (!parser_->is_done()) {
      if (!request_.admission) throw Refusal{400, "this request takes no body"};
      if (has_chunks_ && ascii_lowercase(request_.header("expect")) == "100-continue") {
        send("HTTP/1.1 100 Continue\r\n\r\n", false);
      }
      buffer_.reserve(kBlock);
    }
    stage_ = Stage::kBody;
    read_body();
  }

  void read_body() {
    std::string& body = parser_->get().body();
    if (request_.admission) request_.admission->grow_to(body.size());
    if (parser_->is_done()) {
      stage_ = Stage::kAnswering;
      set_deadline(kNever);
      request_.body = std::move(body);
      site_.handler->handle(std::exchange(request_, {}), {shared_from_this(), this});
      return watch();
    }
    // A trickle cannot hold its place for ever: each 4 KB buys a second.
    const Clock::time_point earned = body_start_ + std::chrono::seconds(body.size() >> 12);
    set_deadline(std::min(Clock::now(), earned) + site_.options.idle);
    beast::http::async_read_some(socket_, buffer_, *parser_, attempt([this] { read_body(); }));
  }

  // Reads on while a request is answered, to learn if its client leaves.
  void watch() {
    if (stage_ == Stage::kLingering) buffer_.clear();
    if (is_watching_ || buffer_.size() >= kBlock) return;
    is_watching_ = true;
    socket_.async_read_some(buffer_.prepare(kBlock - buffer_.size()),
                            guarded([this](const NetworkError& error, size_t size) {
                              is_watching_ = false;
                              if (error && error != asio::error::operation_aborted) return close();
                              buffer_.commit(size);
                              stage_ == Stage::kHead ? read_head() : watch();
                            }));
  }

  std::string head_of(const Response& response) {
    keeps_alive_ = keeps_alive_ && !site_.is_draining;
    const auto reason = obsolete_reason(beast::http::int_to_status(response.status));
    std::string head = "HTTP/1.1 " + std::to_string(response.status) + ' ' + std::string(reason);
    for (const auto& [name, value] : response.headers) {
      head.append("\r\n").append(name).append(": ").append(value);
    }
    return head + "\r\nConnection: " + (keeps_alive_ ? "keep-alive" : "close") + "\r\n\r\n";
  }

  void send_whole(Response response) {
    response.headers.emplace_back("Content-Length", std::to_string(response.body.size()));
    send(wants_body_ ? head_of(response) + response.body : head_of(response), true);
  }

  void send(std::string bytes, bool is_last) {
    outbox_.emplace_back(std::move(bytes), is_last);
    if (outbox_.size() == 1) write();
  }

  void write() {
    if (stage_ == Stage::kAnswering) set_deadline(Clock::now() + site_.options.idle);
    asio::async_write(socket_, asio::buffer(outbox_.front().first),
                      guarded([this](const NetworkError& error, size_t /*size*/) {
                        if (error) return close();
                        const bool was_last = outbox_.front().second;
                        outbox_.pop_front();
                        if (!outbox_.empty()) return write();
                        if (was_last) return keeps_alive_ ? read_head() : linger();
                        if (stage_ == Stage::kAnswering) set_deadline(kNever);
                      }));
  }

  // Closing with an upload unread would reset the connection, and lose the answer.
  void linger() {
    stage_ = Stage::kLingering;
    set_deadline(Clock::now() + (site_.is_draining ? kMoment : std::chrono::seconds(10)));
    socket_.shutdown(Socket::shutdown_send);
    watch();
  }

  Socket socket_;
  beast::flat_buffer buffer_;
  std::optional<beast::http::request_parser<beast::http::string_body>> parser_;
  Request request_;
  Stage stage_ = Stage::kHead;
  Clock::time_point body_start_;
  std::deque<std::pair<std::string, bool>> outbox_;  // with whether each ends its response
  bool keeps_alive_ = false;
  bool has_chunks_ = false;
  bool wants_body_ = true;
  bool is_watching_ = false;
};

}  // namespace harken::server
