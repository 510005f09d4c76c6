// Samples lie where a player would sound them.
#include "audio/listening.h"

namespace harken {
namespace {

// In seconds, each stretch of at least 50 ms that is loud.
std::vector<std::pair<double, double>> loud_stretches(const std::vector<float>& samples) {
  std::vector<std::pair<double, double>> stretches;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (std::abs(samples[i]) < 0.25) continue;
    const double time = static_cast<double>(i) / kSampleRate;
    if (stretches.empty() || time > stretches.back().second + 0.05) stretches.emplace_back(time, 0);
    stretches.back().second = time;
  }
  return stretches;
}

class LateSound : public testing::TestWithParam<const char*> {};

TEST_P(LateSound, KeepsItsStartAndItsDropout) {
  const std::string bytes = recording(GetParam());
  for (const Heard& heard : {hear_bytes(bytes), hear_pipe(bytes)}) {
    const auto stretches = loud_stretches(heard.samples);
    ASSERT_EQ(stretches.size(), 2);
    EXPECT_NEAR(stretches[0].first, 2, 0.05);
    EXPECT_NEAR(stretches[1].second, 10, 0.05);
    // The frames at the edges of the dropout may fall on its other side.
    EXPECT_NEAR(stretches[0].second, 3, 0.25);
    EXPECT_NEAR(stretches[1].first, 8, 0.25);
  }
}

INSTANTIATE_TEST_SUITE_P(, LateSound,
                         testing::Values("late.mp4", "late.webm", "late.mkv", "late.ts", "late.flv",
                                         "late.mpg"),
                         name_test);

TEST(FileClock, AStreamThatStartsItsClockAgainJustGoesOn) {
  const std::string once = recording("ac3.ts");
  EXPECT_NEAR(hear_bytes(once + once).seconds(), 2 * hear_bytes(once).seconds(), 0.05);
}

TEST(FileClock, OneDamagedTimeShiftsNothing) {
  std::string bytes = recording("video.flv");
  const size_t whole = hear_bytes(bytes).samples.size();
  // Each tag has its type, a 24-bit size and a 24-bit time, and is followed by its length.
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(bytes[at]); };
  size_t tag = 13;
  while (tag < bytes.size() / 2 || byte(tag) != 8) {
    tag += 15 + (byte(tag + 1) << 16 | byte(tag + 2) << 8 | byte(tag + 3));
  }
  bytes[tag + 4] = 1;  // 65 s later
  EXPECT_EQ(hear_bytes(bytes).samples.size(), whole);
}

}  // namespace
}  // namespace harken
