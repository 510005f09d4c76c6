// The answering half of a Realtime session: from the library's live events to the protocol's items.
#pragma once

#include <deque>

#include "server/context.h"
#include "server/deltas.h"

namespace harken::server {

// Numbers a session's events and sends them. Threads may share it.
class EventSender {
 public:
  explicit EventSender(std::shared_ptr<WebSocket> socket);

  void send(const std::string& type, Json event = Json::object());
  // Such as "item_5c0ffee1_7": no other session or server is likely to make the same.
  std::string new_id(const std::string& kind);

  const std::shared_ptr<WebSocket> socket;
  std::atomic<bool> is_beta = false;

 private:
  const std::string prefix_;
  std::atomic<uint64_t> next_id_ = 0;
};

// A session's audio from one commit, clear or change of settings to the next.
struct Stretch {
  enum class Ending { kNone, kCommit, kClear, kUpdate };

  Live live;
  const bool detects_turns;
  const double start_seconds;  // on the session's clock
  std::atomic<double> seconds = 0;
  std::atomic<Ending> ending = Ending::kNone;
};

class Items {
 public:
  Items(EventSender& sender, Metrics& metrics) : sender_(sender), metrics_(metrics) {}

  // Blocks until the stretch has ended and all its events are sent. Throws as the library does.
  void follow(Stretch& stretch);
  // Tells the client of each item that will now get no text.
  void fail(const ApiError& error);

 private:
  struct Item {
    std::string id;
    double start_seconds = 0;
    double end_seconds = 0;
    bool is_committed = false;
    bool by_client = false;
    bool is_cleared = false;
    Deltas deltas;
    std::string transcript;
    Json extras = {{"words", Json::array()}, {"languages", Json::array()}};
  };

  void on_turn_event(const Stretch& stretch, const harken_live_event& event);
  void on_end(const Stretch& stretch);
  Item& open_item(double start_seconds);
  void commit(Item& item, double end_seconds);
  void add_text(const Stretch& stretch, const harken_live_event& event);
  void complete_first();

  EventSender& sender_;
  Metrics& metrics_;
  std::deque<Item> items_;
  Json previous_id_;
  bool has_answered_commit_ = false;
};

}  // namespace harken::server
