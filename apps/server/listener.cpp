// This file and the headers of connections are all that uses Boost.Beast. It is slow to
// compile, so they are one translation unit.
#include "server/listener.h"

#include <algorithm>
#include <list>
#include <thread>

#include "base/error.h"
#include "base/host.h"
#include "server/http_connection.h"

namespace harken::server {

struct Listener::State {
  explicit State(const ListenerOptions& options)
      : loops(std::clamp(usable_cores() / 2, 1, 8)), site{options} {}

  void accept() {
    Loop& loop = loops[next_loop++ % loops.size()];
    acceptor.async_accept(loop.context, [this, &loop](const NetworkError& error, Socket socket) {
      if (!acceptor.is_open()) return;
      if (error) {  // most likely out of descriptors, which time may cure
        pause.expires_after(std::chrono::milliseconds(20));
        return pause.async_wait([this](const NetworkError&) { accept(); });
      }
      // Some beyond the limit are let in to be told so.
      constexpr int kRefusedPolitely = 128;
      if (site.connections < site.options.most_connections + kRefusedPolitely) {
        auto connection = std::make_shared<HttpConnection>(site, loop, std::move(socket));
        asio::post(loop.context, [connection] { connection->start(); });
      }
      accept();
    });
  }

  void tell_all(void (Connection::*action)()) {
    for (Loop& loop : loops) {
      asio::post(loop.context, [&loop, action] {
        for (const auto& [address, connection] : std::map(loop.connections)) {
          ((*connection).*action)();
        }
      });
    }
  }

  std::deque<Loop> loops;
  Site site;
  asio::ip::tcp::acceptor acceptor{loops[0].context};
  Timer pause{loops[0].context};
  asio::ip::tcp::endpoint endpoint;
  size_t next_loop = 0;
};

Listener::Listener(const ListenerOptions& options) : state_(std::make_unique<State>(options)) {
  asio::ip::tcp::acceptor& acceptor = state_->acceptor;
  try {
    asio::ip::tcp::resolver resolver(acceptor.get_executor());
    const auto found = resolver.resolve(options.host, std::to_string(options.port));
    // Clients try both of a name's families, and IPv4 is the one that is never switched off.
    const auto v4 = std::ranges::find_if(found.begin(), found.end(), [](const auto& entry) {
      return entry.endpoint().address().is_v4();
    });
    const asio::ip::tcp::endpoint wanted = (v4 != found.end() ? v4 : found.begin())->endpoint();
    acceptor.open(wanted.protocol());
#ifndef _WIN32  // where it would let another program take the port over
    acceptor.set_option(asio::socket_base::reuse_address(true));
#endif
    acceptor.bind(wanted);
    state_->endpoint = acceptor.local_endpoint();
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(concat("cannot listen on ", options.host, " port ", options.port, ": ",
                                    error.code().message(), ". Choose another --host or --port."));
  }
}

Listener::~Listener() = default;

bool Listener::is_loopback() const { return state_->endpoint.address().is_loopback(); }

std::string Listener::url() const { return concat("http://", state_->endpoint); }

int Listener::connections() const { return state_->site.connections; }

void Listener::open() {
  NetworkError error;
  state_->acceptor.listen(asio::socket_base::max_listen_connections, error);
  if (error) {
    throw std::runtime_error(concat("cannot listen on ", state_->endpoint, ": ", error.message(),
                                    ". Choose another --port."));
  }
}

bool Listener::run(Handler& handler) {
  Site& site = state_->site;
  site.handler = &handler;
  state_->accept();
  std::vector<std::jthread> threads;
  std::list<asio::executor_work_guard<Executor>> work;
  for (Loop& loop : state_->loops) {
    work.emplace_back(loop.context.get_executor());
    threads.emplace_back([&loop] { loop.context.run(); });
  }

  std::unique_lock lock(site.mutex);
  site.changed.wait(lock, [&] { return site.is_draining.load(); });
  asio::post(state_->loops[0].context, [this] {
    NetworkError ignored;
    state_->acceptor.close(ignored);
  });
  state_->tell_all(&Connection::drain);
  const bool drained =
      site.changed.wait_for(lock, site.options.drain, [&] { return site.connections == 0; });
  lock.unlock();
  state_->tell_all(&Connection::close);
  return drained;
}

void Listener::stop() {
  const std::lock_guard lock(state_->site.mutex);
  state_->site.is_draining = true;
  state_->site.changed.notify_all();
}

}  // namespace harken::server
