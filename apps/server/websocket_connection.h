// A connection that has become a WebSocket.
#pragma once

#include "server/connection.h"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

namespace harken::server {

namespace beast = boost::beast;

class WebSocketConnection final : public Connection, public WebSocket {
 public:
  WebSocketConnection(Site& site, Loop& loop, Socket socket)
      : Connection(site, loop), stream_(std::move(socket)), pause_(loop.context) {}

  template <class Head>
  void start(const Head& head, Request request) {
    constexpr size_t kLongestMessage = 16 << 20;  // OpenAI allows 15 MiB
    enlist();
    request_ = std::move(request);
    stream_.read_message_max(kLongestMessage);
    stream_.auto_fragment(false);
    stream_.set_option(beast::websocket::stream_base::decorator(
        [agreed = site_.handler->subprotocol(request_)](beast::websocket::response_type& response) {
          if (!agreed.empty()) response.set(beast::http::field::sec_websocket_protocol, agreed);
          response.set(beast::http::field::server, "harken");
        }));
    set_deadline(Clock::now() + site_.options.idle);
    stream_.async_accept(
        head, guarded([this](const NetworkError& error) {
          if (error) return close();
          conversation_ = site_.handler->converse(std::move(request_), {shared_from_this(), this});
          if (site_.is_draining) drain();
          read();
        }));
  }

  void send(std::string text) override {
    unsent_bytes_ += text.size();
    post([this, text = std::move(text)]() mutable {
      if (farewell_) return;
      outbox_.push_back(std::move(text));
      write();
    });
  }

  void close(uint16_t code, std::string reason) override {
    post([this, code, reason = std::move(reason)] {
      if (farewell_) return;
      farewell_.emplace(static_cast<beast::websocket::close_code>(code), reason);
      set_deadline(Clock::now() + std::chrono::seconds(5));
      write();
    });
  }

  bool is_congested() const override { return unsent_bytes_ > (64 << 10); }

  void drain() override {
    if (conversation_) conversation_->on_shutdown();
  }

 private:
  using Connection::close;

  void release() override {
    NetworkError ignored;
    stream_.next_layer().close(ignored);
    pause_.cancel();
    request_ = {};
    if (conversation_) std::exchange(conversation_, nullptr)->on_closed();
  }

  void on_deadline() override {
    if (farewell_ || !conversation_) return close();
    close(beast::websocket::close_code::policy_error, "idle for too long");
  }

  void read() {
    // A client that waits for the server is not idle, but one that does not read is.
    const bool is_deaf = unsent_bytes_ > (1 << 20);
    if (!farewell_ && !is_deaf) set_deadline(Clock::now() + site_.options.websocket_idle);
    if (!farewell_ && (is_deaf || conversation_->is_full())) {
      pause_.expires_after(std::chrono::milliseconds(10));
      return pause_.async_wait(guarded([this](const NetworkError&) { read(); }));
    }
    stream_.async_read(buffer_, guarded([this](const NetworkError& error, size_t size) {
                         if (error) return close();
                         const auto* text = static_cast<const char*>(buffer_.data().data());
                         if (!farewell_) conversation_->on_message({text, size});
                         buffer_.clear();
                         if (buffer_.capacity() > (256 << 10)) buffer_.shrink_to_fit();
                         read();
                       }));
  }

  void write() {
    if (is_writing_ || (outbox_.empty() && !farewell_)) return;
    is_writing_ = true;
    if (outbox_.empty()) {
      return stream_.async_close(*farewell_, guarded([this](const NetworkError&) { close(); }));
    }
    stream_.async_write(asio::buffer(outbox_.front()),
                        guarded([this](const NetworkError& error, size_t /*size*/) {
                          if (error) return close();
                          unsent_bytes_ -= outbox_.front().size();
                          outbox_.pop_front();
                          is_writing_ = false;
                          write();
                        }));
  }

  beast::websocket::stream<Socket, false> stream_;  // without compression
  beast::flat_buffer buffer_;
  Timer pause_;
  Request request_;
  std::shared_ptr<Conversation> conversation_;
  std::deque<std::string> outbox_;
  std::atomic<size_t> unsent_bytes_ = 0;
  std::optional<beast::websocket::close_reason> farewell_;
  bool is_writing_ = false;
};

}  // namespace harken::server
