// HTTP and WebSocket as the service sees them. Only listener.cpp knows the library behind them.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace harken::server {

using Headers = std::vector<std::pair<std::string, std::string>>;

// A request's share of the server, which it holds until it is answered.
class Admission {
 public:
  virtual ~Admission() = default;
  // Called as a body of unknown length grows. Throws to refuse it.
  virtual void grow_to(uint64_t bytes) = 0;
};

struct Request {
  std::string method;
  std::string path;  // without the query
  Headers headers;   // with names in lower case
  std::optional<uint64_t> content_length;
  bool wants_websocket = false;
  std::string body;
  std::chrono::steady_clock::time_point start;
  std::unique_ptr<Admission> admission;  // without one, a body is refused

  // Empty if there is none.
  std::string_view header(std::string_view name) const {
    for (const auto& [key, value] : headers) {
      if (key == name) return value;
    }
    return {};
  }
};

struct Response {
  int status = 200;
  Headers headers;
  std::string body;
};

// The way back to a client. Any thread may use it, and nothing waits.
class Exchange {
 public:
  virtual ~Exchange() = default;
  virtual void respond(Response response) = 0;
  // In place of that: a response whose body goes on until a part that is the last.
  virtual void begin_stream(Response response) = 0;
  virtual void stream(std::string part, bool is_last) = 0;
  virtual bool is_abandoned() const = 0;
};

// Any thread may use it, and nothing waits.
class WebSocket {
 public:
  virtual ~WebSocket() = default;
  virtual void send(std::string text) = 0;
  // After what has been sent.
  virtual void close(uint16_t code, std::string reason) = 0;
  // Whether the client is behind with its reading.
  virtual bool is_congested() const = 0;
};

// One WebSocket's listener. Its calls come from one network thread, and must not wait.
class Conversation {
 public:
  virtual ~Conversation() = default;
  virtual void on_message(std::string_view text) = 0;
  // While it is, no more is read from the client.
  virtual bool is_full() = 0;
  // It should close the socket once it has said what it owes.
  virtual void on_shutdown() = 0;
  virtual void on_closed() = 0;
};

// What the listener itself throws at a request.
struct Refusal {
  int status;
  std::string message;
};

// Its calls come from several network threads, and must not wait.
class Handler {
 public:
  virtual ~Handler() = default;
  // Sees a request before its body is read. Throws to refuse it.
  virtual void admit(Request& request) = 0;
  // The answer to the exception that is being handled: a Refusal, or one of the handler's own.
  virtual Response refuse(const Request& request) = 0;
  virtual void handle(Request request, std::shared_ptr<Exchange> exchange) = 0;
  // For a request that wants a WebSocket: the subprotocol to agree on, if any, and the listener.
  virtual std::string subprotocol(const Request& request) = 0;
  virtual std::shared_ptr<Conversation> converse(Request request,
                                                 std::shared_ptr<WebSocket> socket) = 0;
};

}  // namespace harken::server
