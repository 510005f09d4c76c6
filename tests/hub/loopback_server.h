// An HTTP server on 127.0.0.1 that can misbehave in ways that a real library would prevent.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace harken {

struct ReceivedRequest {
  std::string method;
  std::string target;
  std::map<std::string, std::string> headers;

  // Empty if absent.
  std::string header(const std::string& name) const;
};

struct Reply {
  int status = 200;  // 0 sends nothing at all
  std::map<std::string, std::string> headers;
  std::string body;
  bool hang = false;                   // after the body, wait for the client to leave
  std::chrono::milliseconds pause{0};  // before each kilobyte of the body
};

// Answers one request on each connection, and one connection at a time.
class LoopbackServer {
 public:
  using Handler = std::function<Reply(const ReceivedRequest&)>;

  // With no handler, it holds a port that refuses connections.
  explicit LoopbackServer(Handler handler);
  ~LoopbackServer();
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;

  std::string host() const;  // with the port
  std::string url() const { return "http://" + host(); }
  std::vector<ReceivedRequest> requests() const;

 private:
  using Socket = intptr_t;

  bool wait_to_read(Socket socket) const;
  void answer(Socket client);

  Handler handler_;
  Socket listener_ = 0;
  int port_ = 0;
  std::atomic<bool> stopping_ = false;
  mutable std::mutex mutex_;
  std::vector<ReceivedRequest> requests_;
  std::thread thread_;
};

}  // namespace harken
