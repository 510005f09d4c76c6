#include "api/boundary.h"
#include "api/result_api.h"
#include "api/transcribe_api.h"
#include "pipeline/live.h"

using namespace harken;

struct harken_live {
  harken_live(harken_model& model, const Order& order, const LiveOptions& options,
              const Observer& observer)
      : stream(model.engine, order.request, order.script, options, observer) {}

  Live stream;
  std::optional<LiveEvent> latest;
  std::optional<SegmentView> segment;
  harken_live_event event = {};
};

static_assert(static_cast<int>(LiveEvent::Kind::kEnd) == HARKEN_LIVE_END);

harken_status harken_live_open(harken_model* model, const harken_transcribe_options* request,
                               const harken_live_options* options, harken_live** live) {
  return create(live, [&] {
    const harken_live_options given = complete(options);
    LiveOptions chosen;
    if (given.sample_rate != 0) chosen.sample_rate = given.sample_rate;
    if (given.channels != 0) chosen.channels = given.channels;
    if (given.partial_ms < 0) chosen.partial_ms.reset();
    if (given.partial_ms > 0) chosen.partial_ms = given.partial_ms;
    if (given.pause_ms != 0) chosen.pause_ms = within(given.pause_ms, 300, 10000, "pause_ms");
    const harken_transcribe_options wanted = complete(request);
    const Order order = order_for(*required(model, "model"), wanted);
    const Observer observer = model->observer(wanted.progress, wanted.user_data);
    return std::make_unique<harken_live>(*model, order, chosen, observer);
  });
}

harken_status harken_live_push(harken_live* live, const float* samples, size_t count) {
  return guarded([&] {
    if (count > 0) required(samples, "samples");
    required(live, "live")->stream.push({samples, count});
  });
}

double harken_live_backlog(const harken_live* live) {
  return live != nullptr ? live->stream.backlog_seconds() : 0;
}

harken_status harken_live_finish(harken_live* live) {
  return guarded([&] { required(live, "live")->stream.finish(); });
}

void harken_live_cancel(harken_live* live) {
  if (live != nullptr) live->stream.cancel();
}

harken_status harken_live_next(harken_live* live, int32_t timeout_ms,
                               const harken_live_event** event) {
  using Clock = std::chrono::steady_clock;
  return guarded([&] {
    *required(event, "the output") = nullptr;
    const Clock::time_point deadline = timeout_ms < 0
                                           ? Clock::time_point::max()
                                           : Clock::now() + std::chrono::milliseconds(timeout_ms);
    live->latest = required(live, "live")->stream.next(deadline);
    if (!live->latest) return;
    const LiveEvent& latest = *live->latest;
    live->event = {static_cast<int32_t>(latest.kind), latest.utterance,
                   live->segment.emplace(latest.segment).get(), latest.added_text.c_str()};
    *event = &live->event;
  });
}

void harken_live_free(harken_live* live) { delete live; }
