// What HTTP and WebSocket connections share. Each stays on one of a few threads, so nothing in it
// needs a lock: other threads post to it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <utility>  // which Boost 1.74 forgets

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "server/listener.h"

namespace harken::server {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;
using Executor = asio::io_context::executor_type;
using NetworkError = boost::system::error_code;
using Socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;

class Connection;

struct Loop {
  asio::io_context context{1};
  std::map<Connection*, std::shared_ptr<Connection>> connections;
};

struct Site {
  const ListenerOptions options;
  Handler* handler = nullptr;
  std::atomic<int> connections = 0;
  std::atomic<bool> is_draining = false;
  std::mutex mutex;
  std::condition_variable changed;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Site& site, Loop& loop)
      : site_(site),
        loop_(loop),
        is_surplus_(++site.connections > site.options.most_connections),
        timer_(loop.context) {}
  virtual ~Connection() = default;

  // The server is stopping: finish what has been begun, and then close.
  virtual void drain() = 0;

  void close() {
    if (is_closed_.exchange(true)) return;
    const std::shared_ptr<Connection> self = shared_from_this();
    timer_.cancel();
    release();
    loop_.connections.erase(this);
    const std::lock_guard lock(site_.mutex);
    if (--site_.connections == 0) site_.changed.notify_all();
  }

 protected:
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  // Closes the socket, and lets go of all that is the handler's.
  virtual void release() = 0;
  virtual void on_deadline() { close(); }

  void enlist() { loop_.connections[this] = shared_from_this(); }

  // A completion that keeps the connection alive, and whose failure ends only that.
  template <class Action>
  auto guarded(Action action) {
    return [this, self = shared_from_this(), action = std::move(action)](auto... results) mutable {
      try {
        if (!is_closed_) action(results...);
      } catch (...) {
        close();
      }
    };
  }

  // Most deadlines only move away, so the timer is left to go off early.
  void set_deadline(Clock::time_point deadline) {
    deadline_ = deadline;
    if (is_closed_ || deadline >= alarm_) return;
    timer_.expires_at(alarm_ = deadline);
    timer_.async_wait(guarded([this](const NetworkError& error) {
      if (error) return;
      alarm_ = kNever;
      Clock::now() >= deadline_ ? on_deadline() : set_deadline(deadline_);
    }));
  }

  template <class Action>
  void post(Action action) {
    if (!is_closed_) asio::post(loop_.context, guarded(std::move(action)));
  }

  Site& site_;
  Loop& loop_;
  const bool is_surplus_;
  std::atomic<bool> is_closed_ = false;

 private:
  Timer timer_;
  Clock::time_point deadline_ = kNever;
  Clock::time_point alarm_ = kNever;
};

}  // namespace harken::server
