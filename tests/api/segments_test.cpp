// Words, segments as they come, and the sides of a call, through the C API.
#include "api/library_test.h"

namespace harken {
namespace {

using testing::HasSubstr;

using Segments = LibraryTest;

struct Arrivals {
  std::string text;
  std::vector<double> starts;
  size_t bytes_read = 0;
  size_t bytes_at_first = 0;
};

harken_transcribe_options noting(Arrivals& arrivals) {
  const auto note = [](void* data, size_t /*input*/, const harken_segment* segment,
                       const char* added) {
    auto& all = *static_cast<Arrivals*>(data);
    if (all.starts.empty()) all.bytes_at_first = all.bytes_read;
    all.text += added;
    all.starts.push_back(segment->start_seconds);
  };
  return {.user_data = &arrivals, .segment = note};
}

TEST_F(Segments, ArriveInOrderWhileTheSoundIsStillComing) {
  struct Stream : Arrivals {
    std::string bytes;
  } stream;
  stream.bytes = wave_bytes(babble(600, 2));
  const auto read = [](void* data, void* buffer, size_t size) {
    auto& from = *static_cast<Stream*>(data);
    const size_t count = from.bytes.copy(static_cast<char*>(buffer), size, from.bytes_read);
    from.bytes_read += count;
    return static_cast<int64_t>(count);
  };
  harken_model_options small_steps = options();
  small_steps.step_ms = 1;
  const Result result = Model(to_utf8(sensevoice), small_steps)
                            .transcribe(Audio::stream(read, &stream), noting(stream));
  EXPECT_EQ(stream.text, result.text());
  EXPECT_EQ(stream.starts.size(), result.transcript().segment_count);
  EXPECT_TRUE(std::ranges::is_sorted(stream.starts));
  EXPECT_LT(stream.bytes_at_first, stream.bytes.size() / 2);
}

TEST_F(Segments, HaveWordsOnTheInputsClockThatSpellTheirText) {
  const Model model(to_utf8(sensevoice), options());
  const Samples long_sound = babble(70, 3);
  const Result result = model.transcribe(Audio::samples(long_sound));
  ASSERT_GE(result.segments().size(), 3);
  for (const harken_segment& segment : result.segments()) {
    std::string text;
    double latest = segment.start_seconds;
    for (const harken_word* word : words(segment)) {
      text += (word->space_before != 0 ? " " : "") + std::string(word->text);
      EXPECT_TRUE(latest <= word->start_seconds && word->start_seconds <= word->end_seconds);
      EXPECT_TRUE(word->probability > 0 && word->probability <= 1);
      latest = word->start_seconds;
    }
    EXPECT_LE(latest, segment.end_seconds);
    EXPECT_EQ(text, segment.text);
  }
  const Result plain = model.transcribe(Audio::samples(long_sound), {.no_word_times = 1});
  EXPECT_EQ(plain.text(), result.text());
  EXPECT_EQ(plain.segments().at(0).word_count, 0);
}

TEST_F(Segments, OfSplitChannelsAreEachSidesOwnInOrderOfTime) {
  const Model model(to_utf8(sensevoice), options());
  const Samples sides[] = {babble(70, 4), babble(70, 5)};
  Samples stereo;
  for (size_t i = 0; i < sides[0].size(); ++i)
    stereo.insert(stereo.end(), {sides[0][i], sides[1][i]});
  Arrivals arrivals;
  const Result result = model.transcribe(Audio::open({.split_channels = 1,
                                                      .samples = stereo.data(),
                                                      .size = stereo.size(),
                                                      .sample_rate = HARKEN_SAMPLE_RATE,
                                                      .channels = 2}),
                                         noting(arrivals));
  EXPECT_TRUE(std::ranges::is_sorted(arrivals.starts));
  EXPECT_EQ(result.transcript().duration_seconds, 70);
  for (const int channel : {1, 2}) {
    std::vector<std::string> together, alone;
    for (const harken_segment& segment : result.segments()) {
      if (segment.channel == channel) together.emplace_back(segment.text);
    }
    const Result side = model.transcribe(Audio::samples(sides[channel - 1]));
    for (const harken_segment& segment : side.segments()) alone.emplace_back(segment.text);
    EXPECT_GE(alone.size(), 3);
    EXPECT_EQ(together, alone);
  }
  EXPECT_THAT(std::string(result.format("txt")), HasSubstr("\n[2] "));
}

TEST_F(Segments, CuesKeepTheCallersLimits) {
  const Result result = Model(to_utf8(sensevoice), options()).transcribe(Audio::samples(sound));
  const std::string_view usual = result.format("srt");
  const std::string_view narrow = result.format("srt", {.max_lines = 1, .line_length = 12});
  EXPECT_GT(std::ranges::count(narrow, '>'), std::ranges::count(usual, '>'));
  failure(HARKEN_INVALID_ARGUMENT, [&] { result.format("srt", {.max_lines = -1}); });
  EXPECT_EQ(harken_check_format("doc", nullptr), HARKEN_INVALID_ARGUMENT);
}

TEST_F(Segments, WhispersOptionsAreRefusedBySenseVoice) {
  const Model model(to_utf8(sensevoice), options());
  const auto refusal = [&](const harken_transcribe_options& asked) {
    return failure(HARKEN_UNSUPPORTED, [&] { model.transcribe(Audio::samples(sound), asked); });
  };
  EXPECT_THAT(refusal({.translate = 1}), HasSubstr("cannot translate"));
  EXPECT_THAT(refusal({.beams = 5}), HasSubstr("no beam search"));
  EXPECT_THAT(refusal({.prompt = "Hello."}), HasSubstr("takes no prompt"));
}

}  // namespace
}  // namespace harken
