#include "hub/loopback_server.h"

#include <array>
#include <sstream>
#include <stdexcept>

#include "base/error.h"

#ifdef _WIN32
#include <winsock2.h>
#include <ws2tcpip.h>
#else
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>
#endif

namespace harken {
namespace {

#ifdef _WIN32
using Native = SOCKET;
constexpr int kSendFlags = 0;
constexpr auto poll = WSAPoll;
constexpr auto close_socket = closesocket;
#else
using Native = int;
constexpr int kSendFlags = MSG_NOSIGNAL;
constexpr auto close_socket = close;
#endif

bool send_all(Native socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto sent = send(socket, bytes.data(), bytes.size(), kSendFlags);
    if (sent <= 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

ReceivedRequest parse_request(const std::string& text) {
  ReceivedRequest request;
  std::istringstream lines(text);
  std::string line;
  lines >> request.method >> request.target;
  while (std::getline(lines, line, '\r')) {
    const size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    request.headers[line.substr(1, colon - 1)] = line.substr(colon + 2);
  }
  return request;
}

void send_reply(Native socket, const Reply& reply, bool with_body) {
  std::string head = concat("HTTP/1.1 ", reply.status, " Status\r\nConnection: close\r\n");
  for (const auto& [name, value] : reply.headers) head += concat(name, ": ", value, "\r\n");
  if (!send_all(socket, head + "\r\n") || !with_body) return;
  for (size_t at = 0; at < reply.body.size(); at += 1000) {
    std::this_thread::sleep_for(reply.pause);
    if (!send_all(socket, std::string_view(reply.body).substr(at, 1000))) return;
  }
}

}  // namespace

std::string ReceivedRequest::header(const std::string& name) const {
  return headers.contains(name) ? headers.at(name) : "";
}

LoopbackServer::LoopbackServer(Handler handler) : handler_(std::move(handler)) {
#ifdef _WIN32
  WSADATA ignored;
  WSAStartup(MAKEWORD(2, 2), &ignored);
#endif
  const Native listener = socket(AF_INET, SOCK_STREAM, 0);
  listener_ = static_cast<Socket>(listener);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener, generic, size) != 0 || getsockname(listener, generic, &size) != 0 ||
      (handler_ && listen(listener, SOMAXCONN) != 0)) {
    throw std::runtime_error("cannot open a loopback port");
  }
  port_ = ntohs(address.sin_port);
  if (!handler_) return;
  thread_ = std::thread([this, listener] {
    while (wait_to_read(listener_)) {
      const Native client = accept(listener, nullptr, nullptr);
      answer(static_cast<Socket>(client));
      close_socket(client);
    }
  });
}

LoopbackServer::~LoopbackServer() {
  stopping_ = true;
  if (thread_.joinable()) thread_.join();
  close_socket(static_cast<Native>(listener_));
}

std::string LoopbackServer::host() const { return concat("127.0.0.1:", port_); }

std::vector<ReceivedRequest> LoopbackServer::requests() const {
  const std::scoped_lock lock(mutex_);
  return requests_;
}

bool LoopbackServer::wait_to_read(Socket socket) const {
  pollfd entry{static_cast<Native>(socket), POLLIN, 0};
  while (!stopping_) {
    if (poll(&entry, 1, 10) > 0) return true;
  }
  return false;
}

void LoopbackServer::answer(Socket client) {
  const auto socket = static_cast<Native>(client);
  std::string text;
  while (!text.ends_with("\r\n\r\n")) {
    std::array<char, 4096> buffer{};
    const auto size = wait_to_read(client) ? recv(socket, buffer.data(), buffer.size(), 0) : 0;
    if (size <= 0) return;
    text.append(buffer.data(), size);
    if (text[0] < 'A') return;  // a TLS handshake
  }
  const ReceivedRequest request = parse_request(text);
  {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
  }
  const Reply reply = handler_(request);
  if (reply.status != 0) send_reply(socket, reply, request.method != "HEAD");
  if (reply.hang) wait_to_read(client);
}

}  // namespace harken
