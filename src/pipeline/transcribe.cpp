#include "pipeline/transcribe.h"

#include <list>

#include "pipeline/job.h"

namespace harken {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kProgressInterval(50);

// Each open input holds decoded sound, so only a GPU's batches justify many.
size_t most_open_inputs(const Engine& engine) { return engine.device()->is_gpu() ? 256 : 8; }

struct OpenInput {
  size_t index;
  std::unique_ptr<Job> job;
};

}  // namespace

std::vector<Outcome> transcribe(Engine& engine, std::vector<Input> inputs, const Request& request,
                                const Observer& observer) {
  std::vector<Outcome> outcomes(inputs.size());
  Scheduler::Client client(engine.scheduler());
  std::list<OpenInput> open;
  size_t next = 0;
  Clock::time_point next_report;

  const auto report = [&](const OpenInput& input) {
    observer.report({Activity::kTranscribe, inputs[input.index].name, input.job->seconds_done(),
                     input.job->seconds_expected()});
  };
  bool progressed = false;
  // Returns whether the input is done with.
  const auto advance = [&](const OpenInput& input) {
    try {
      progressed = input.job->advance(static_cast<int>(open.size())) || progressed;
      if (!input.job->finished()) return false;
      outcomes[input.index].transcript = input.job->take_transcript();
      report(input);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kCancelled) throw;
      outcomes[input.index].error = std::current_exception();
    }
    progressed = true;
    return true;
  };

  while (next < inputs.size() || !open.empty()) {
    for (; next < inputs.size() && open.size() < most_open_inputs(engine); ++next) {
      open.push_back({next, std::make_unique<Job>(engine, client, std::move(inputs[next].stream),
                                                  request, observer)});
    }
    if (Clock::now() >= next_report) {
      report(open.front());
      next_report = Clock::now() + kProgressInterval;
    }
    progressed = false;
    for (auto input = open.begin(); input != open.end();) {
      input = advance(*input) ? open.erase(input) : std::next(input);
    }
    client.flush();
    engine.announce_moves(observer);
    if (!progressed) client.wait(kProgressInterval);
  }
  return outcomes;
}

}  // namespace harken
