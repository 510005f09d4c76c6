// A listening socket, and the threads that serve its connections.
#pragma once

#include "server/http.h"

namespace harken::server {

struct ListenerOptions {
  std::string host = "127.0.0.1";
  int port = 8000;  // 0: any that is free
  int most_connections = 2048;
  std::chrono::seconds idle{75};
  std::chrono::seconds websocket_idle{600};
  std::chrono::seconds drain{25};
};

class Listener {
 public:
  // Takes the address, but accepts nobody yet. Throws if it cannot.
  explicit Listener(const ListenerOptions& options);
  ~Listener();

  bool is_loopback() const;
  std::string url() const;
  int connections() const;

  // From here on clients can connect. They are served by run().
  void open();
  // Returns after stop(), when the open connections are done with. False if some had to be cut off.
  bool run(Handler& handler);
  // Any thread may call it.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace harken::server
