#include "pipeline/stages.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/sanm_encoder.h"
#include "pipeline/model_choice.h"
#include "pipeline/port_endpointer.h"

namespace harken {
namespace {

constexpr int64_t kHop = FilterBankSpec::kHop;

// All the rows if they fit, or else those before the quietest of the last third that would.
std::span<const float> first_piece(std::span<const float> features, size_t most_rows) {
  if (features.size() <= most_rows * kFeatureWidth) return features;
  size_t best = most_rows;
  float least = INFINITY;
  for (size_t row = most_rows * 2 / 3; row < most_rows; ++row) {
    const auto values = features.subspan(row * kFeatureWidth, kFeatureWidth);
    const float level = std::accumulate(values.begin(), values.end(), 0.0F);
    if (level < least) best = row, least = level;
  }
  return features.first(best * kFeatureWidth);
}

Segment on_clock(Passage passage, const std::string& language, double start) {
  for (Word& word : passage.words) {
    word.start_seconds += start;
    word.end_seconds += start;
  }
  return {start + seconds(passage.start), start + seconds(passage.end),
          std::move(passage.text),        language,
          std::move(passage.emotion),     std::move(passage.event),
          std::move(passage.words)};
}

}  // namespace

void find_speech(Engine& engine, Input input, const SpeechSearch& search,
                 const Observer& observer) {
  constexpr int64_t kLookahead = 240 * kSampleRate;
  // The port's rules need only the scores, so the finder's own clips may be short.
  SpeechFinder finder(std::move(input.sides.front()), engine.vad(),
                      search.as_port ? kLongestSanmPiece : search.longest);
  finder.set_lookahead(kLookahead);
  finder.stream().set_helpers(engine.decoding_helpers());
  PortEndpointer port(search.longest / kHop);
  const auto report = [&](std::optional<FrameRange> speech) {
    if (speech) search.on_speech(speech->begin * kHop, speech->end * kHop);
  };
  if (search.as_port) finder.on_score = [&](float score) { report(port.push(score)); };

  Scheduler::Client client(engine.scheduler());
  Scheduler::Source source(client);
  while (!finder.finished()) {
    std::vector<Speech> clips;
    const bool progressed = finder.advance(source, clips);
    client.flush();
    if (search.as_port) clips.clear();
    for (const Speech& clip : clips) search.on_speech(clip.start, clip.end);
    observer.report({Activity::kTranscribe, input.name, seconds(finder.position()),
                     finder.stream().expected_seconds()});
    if (!progressed) client.wait(kProgressInterval);
  }
  report(port.rest());
  engine.announce_moves(observer);
}

Transcript transcribe_features(Engine& engine, std::span<const float> features, const Order& order,
                               const Observer& observer) {
  const LoadedModel& model = *engine.named_model();
  Transcript transcript = {
      .model = model.name,
      .duration_seconds = seconds(sound_length({.samples = features, .request = order.request}))};
  std::deque<Ticket> tickets;
  Scheduler::Client client(engine.scheduler());
  Scheduler::Source source(client);
  while (!features.empty()) {
    Ticket& ticket = tickets.emplace_back();
    ticket.samples = first_piece(features, model.abilities.longest_piece / kRowSamples);
    ticket.request = order.request;
    source.stage(*model.runner, ticket);
    features = features.subspan(ticket.samples.size());
  }
  client.flush();

  LanguageShares spoken;
  int64_t position = 0;
  for (Ticket& ticket : tickets) {
    for (; !ticket.done; client.wait(kProgressInterval)) {
      observer.report(
          {Activity::kTranscribe, "the features", seconds(position), transcript.duration_seconds});
    }
    if (ticket.error) std::rethrow_exception(ticket.error);
    Hearing& hearing = ticket.hearing;
    for (Passage& passage : hearing.passages) {
      spoken[hearing.language] += seconds(passage.end - passage.start);
      add_segment(transcript, on_clock(std::move(passage), hearing.language, seconds(position)),
                  order, 0);
    }
    transcript.token_count += hearing.token_count;
    std::ranges::move(hearing.tokens, std::back_inserter(transcript.tokens));
    position += sound_length(ticket);
  }
  engine.announce_moves(observer);
  transcript.device = model.runner->device()->name();
  transcript.language = largest_share(spoken);
  return transcript;
}

}  // namespace harken
