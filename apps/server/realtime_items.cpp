#include "server/realtime_items.h"

#include <cmath>
#include <random>

#include "base/error.h"
#include "server/transcript_json.h"

namespace harken::server {
namespace {

using Ending = Stretch::Ending;

constexpr const char* kDelta = "conversation.item.input_audio_transcription.delta";
constexpr const char* kCompleted = "conversation.item.input_audio_transcription.completed";
constexpr const char* kFailed = "conversation.item.input_audio_transcription.failed";

int64_t milliseconds(double seconds) { return std::llround(seconds * 1000); }

}  // namespace

EventSender::EventSender(std::shared_ptr<WebSocket> socket)
    : socket(std::move(socket)), prefix_(concat('_', std::hex, std::random_device()(), '_')) {}

void EventSender::send(const std::string& type, Json event) {
  event["type"] = type;
  event["event_id"] = new_id("event");
  socket->send(dump(event));
}

std::string EventSender::new_id(const std::string& kind) {
  return kind + prefix_ + std::to_string(next_id_++);
}

void Items::follow(Stretch& stretch) {
  has_answered_commit_ = false;
  if (stretch.detects_turns && !items_.empty()) {  // which was waiting for the client's commit
    commit(items_.front(), stretch.start_seconds);
    complete_first();
  }
  if (!stretch.detects_turns && items_.empty()) open_item(stretch.start_seconds);
  while (true) {
    const harken_live_event& event = *stretch.live.next();
    if (event.kind == HARKEN_LIVE_END) return on_end(stretch);
    if (event.kind == HARKEN_LIVE_PARTIAL || event.kind == HARKEN_LIVE_FINAL) {
      add_text(stretch, event);
    }
    if (stretch.detects_turns) on_turn_event(stretch, event);
  }
}

void Items::on_turn_event(const Stretch& stretch, const harken_live_event& event) {
  if (event.kind == HARKEN_LIVE_STARTED) {
    const Item& item = open_item(stretch.start_seconds + event.segment->start_seconds);
    sender_.send("input_audio_buffer.speech_started",
                 {{"item_id", item.id}, {"audio_start_ms", milliseconds(item.start_seconds)}});
  } else if (event.kind == HARKEN_LIVE_STOPPED) {
    Item& item = items_.back();
    // Speech that ends in a pause ends well before the sound that has been sent.
    const bool was_cut = event.segment->end_seconds > stretch.seconds - 0.005;
    item.is_cleared = was_cut && stretch.ending == Ending::kClear;
    item.by_client = was_cut && stretch.ending == Ending::kCommit;
    if (item.is_cleared) return;
    has_answered_commit_ = item.by_client;
    const double end = stretch.start_seconds + event.segment->end_seconds;
    sender_.send("input_audio_buffer.speech_stopped",
                 {{"item_id", item.id}, {"audio_end_ms", milliseconds(end)}});
    commit(item, end);
  } else if (event.kind == HARKEN_LIVE_FINAL) {
    complete_first();
  }
}

// Every commit of the client's is answered by an item, if only an empty one.
void Items::on_end(const Stretch& stretch) {
  const double end = stretch.start_seconds + stretch.seconds;
  if (stretch.ending == Ending::kClear) {
    items_.clear();
  } else if (stretch.ending == Ending::kCommit && !has_answered_commit_) {
    Item& item = items_.empty() ? open_item(end) : items_.front();
    item.by_client = true;
    commit(item, end);
    complete_first();
  }
}

Items::Item& Items::open_item(double start_seconds) {
  return items_.emplace_back(Item{sender_.new_id("item"), start_seconds});
}

void Items::commit(Item& item, double end_seconds) {
  item.end_seconds = end_seconds;
  item.is_committed = true;
  sender_.send("input_audio_buffer.committed",
               {{"item_id", item.id}, {"previous_item_id", previous_id_}});
  const Json message = {
      {"id", item.id},         {"object", "realtime.item"},
      {"type", "message"},     {"role", "user"},
      {"status", "completed"}, {"content", Json::array({{{"type", "input_audio"}}})}};
  const Json event = {{"previous_item_id", previous_id_}, {"item", message}};
  sender_.send(sender_.is_beta ? "conversation.item.created" : "conversation.item.added", event);
  if (!sender_.is_beta) sender_.send("conversation.item.done", event);
  previous_id_ = item.id;
}

void Items::add_text(const Stretch& stretch, const harken_live_event& event) {
  Item& item = items_.front();
  const harken_segment& segment = *event.segment;
  if (item.is_cleared) return;
  Json delta = {{"item_id", item.id}, {"content_index", 0}, {"partial", segment.text}};
  if (event.kind == HARKEN_LIVE_PARTIAL) {
    if (sender_.socket->is_congested()) return;
    delta["delta"] = item.deltas.after_partial(segment.text);
    ++metrics_.partials;
    return sender_.send(kDelta, std::move(delta));
  }
  const std::string separator = item.deltas.separator_before(segment.text);
  const std::string rest = item.deltas.after_final(segment.text);
  if (*segment.text == 0) return;
  delta["delta"] = rest;
  if (!rest.empty()) sender_.send(kDelta, std::move(delta));
  item.transcript += separator + segment.text;
  add_tags(item.extras, segment);
  add_language(item.extras["languages"], segment);
  for (Json& word : words_json(segment, stretch.start_seconds)) {
    item.extras["words"].push_back(std::move(word));
  }
}

void Items::complete_first() {
  Item item = std::move(items_.front());
  items_.pop_front();
  if (item.is_cleared) return;
  const double seconds = rounded(item.end_seconds - item.start_seconds);
  Json& event = item.extras;
  event.update({{"item_id", item.id},
                {"content_index", 0},
                {"transcript", item.transcript},
                {"usage", {{"type", "duration"}, {"seconds", seconds}}},
                {"start", rounded(item.start_seconds)},
                {"end", rounded(item.end_seconds)},
                {"by_commit", item.by_client}});
  ++metrics_.finals;
  sender_.send(kCompleted, std::move(event));
}

void Items::fail(const ApiError& error) {
  for (const Item& item : std::exchange(items_, {})) {
    if (!item.is_committed) continue;
    sender_.send(kFailed, {{"item_id", item.id}, {"content_index", 0}, {"error", error.json()}});
  }
}

}  // namespace harken::server
