#include "pipeline/scheduler.h"

#include <array>
#include <utility>

#include "support/testing.h"

namespace harken {
namespace {

using testing::ElementsAre;

// Takes three tasks a step, and notes each step as their requests' languages, which name them.
class NotingRunner : public Runner {
 public:
  size_t appetite() const override { return 0; }
  bool admit(Task& task) override {
    if (held.size() == 3) return false;
    held.push_back(&task);
    return true;
  }
  std::vector<Task*> step() override {
    std::string names;
    for (const Task* task : held) names += task->request.language;
    started = true;
    while (is_held_up) std::this_thread::yield();
    if (names.find('~') != std::string::npos) return {};  // never ends
    steps.push_back(names);
    if (names.find('!') != std::string::npos) fail(ErrorCode::kDevice, "the step failed");
    return std::exchange(held, {});
  }
  void cancel(Task& task) override { std::erase(held, &task); }

  std::vector<Task*> held;
  std::vector<std::string> steps;
  std::atomic<bool> started = false;
  std::atomic<bool> is_held_up = false;
};

class SchedulerTest : public testing::Test {
 protected:
  void stage(Scheduler::Source& source, std::string_view names) {
    for (const char name : names) {
      tickets.emplace_back().request.language = std::string(1, name);
      source.stage(runner, tickets.back());
    }
  }
  void finish() {
    client.flush();
    while (!std::ranges::all_of(tickets, [](const Ticket& ticket) { return ticket.done.load(); })) {
      client.wait(std::chrono::seconds(1));
    }
  }

  NotingRunner runner;
  std::deque<Ticket> tickets;
  Scheduler scheduler;
  Scheduler::Client client{scheduler};
};

TEST_F(SchedulerTest, SourcesTakeTurnsInSharedBatches) {
  Scheduler::Source long_input(client);
  Scheduler::Source short_input(client);
  stage(long_input, "abcde");
  stage(short_input, "XY");
  finish();
  EXPECT_THAT(runner.steps, ElementsAre("aXb", "Ycd", "e"));
}

TEST_F(SchedulerTest, SpareWorkWaitsForTheRestAndCanBeWithdrawn) {
  Scheduler::Source source(client);
  Scheduler::Source leaving(client);
  stage(source, "pq");
  stage(leaving, "r");
  for (Ticket& ticket : tickets) ticket.spare_samples = 1;
  stage(source, "abcd");
  scheduler.run_exclusively([&] {
    client.flush();
    leaving.withdraw_spare();
  });
  finish();
  EXPECT_THAT(runner.steps, ElementsAre("abc", "dp", "q"));
}

TEST_F(SchedulerTest, AFailedStepFailsOnlyItsOwnTasks) {
  Scheduler::Source source(client);
  stage(source, "a!cd");
  finish();
  EXPECT_THAT(runner.steps, ElementsAre("a!c", "d"));
  EXPECT_TRUE(tickets[0].error && tickets[1].error && tickets[2].error);
  EXPECT_FALSE(tickets[3].error);
}

TEST_F(SchedulerTest, ASourceThatLeavesTakesItsTasksAlong) {
  {
    Scheduler::Source source(client);
    stage(source, "~bcde");
    client.flush();
    while (!runner.started) std::this_thread::yield();
  }
  tickets.clear();
  Scheduler::Source next(client);
  stage(next, "x");
  finish();
  EXPECT_THAT(runner.steps, ElementsAre("x"));
}

TEST_F(SchedulerTest, QueuedWorkLeavesWithoutWaitingForAnothersStep) {
  Scheduler::Source staying(client);
  runner.is_held_up = true;
  stage(staying, "a");
  client.flush();
  while (!runner.started) std::this_thread::yield();

  std::array<Ticket, 3> leaving;
  for (Ticket& ticket : leaving) ticket.request.language = "x";
  Scheduler::Client other(scheduler);
  Scheduler::Source first(other);
  Scheduler::Source second(other);
  first.stage(runner, leaving[0]);
  second.stage(runner, leaving[1]);
  {
    Scheduler::Source third(other);
    third.stage(runner, leaving[2]);
    other.flush();
  }
  stage(staying, "b");
  client.flush();
  other.withdraw_all();

  runner.is_held_up = false;
  finish();
  EXPECT_THAT(runner.steps, ElementsAre("a", "b"));
}

TEST_F(SchedulerTest, AClientTakesBackTheRunningWorkOfAllItsSources) {
  Scheduler::Source first(client);
  Scheduler::Source second(client);
  stage(first, "~ab");
  stage(second, "cd");
  client.flush();
  while (!runner.started) std::this_thread::yield();
  client.withdraw_all();
  tickets.clear();
  stage(second, "x");
  finish();
  EXPECT_THAT(runner.steps, ElementsAre("x"));
}

TEST_F(SchedulerTest, AnErrandsErrorReachesItsCaller) {
  EXPECT_EQ(error_of(ErrorCode::kDevice,
                     [&] { scheduler.run_exclusively([] { fail(ErrorCode::kDevice, "no"); }); }),
            "no");
}

}  // namespace
}  // namespace harken
