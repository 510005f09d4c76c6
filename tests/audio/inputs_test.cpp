// Files and pipes: names, chunks, failures of the reader, and FFmpeg's log.
#include <fstream>
#include <stdexcept>
#include <thread>

#include "audio/listening.h"

extern "C" {
#include <libavutil/log.h>
}

#ifndef _WIN32
#include <sys/stat.h>
#endif

namespace harken {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Inputs, TheNameDoesNotMatter) {
  const TemporaryFolder folder;
  const std::string bytes = recording("index_last.m4a");
  std::vector<std::string> names = {"wrong.wav", "bare", "-a b%03d.png", "会议 录音.m4a"};
#ifndef _WIN32
  names.emplace_back("concat:12:30.m4a");
#endif
  for (const std::string& name : names) {
    write_file(folder / name, bytes);
    EXPECT_TRUE(hear_file(folder / name).samples == hear_bytes(bytes).samples) << name;
  }
}

TEST(Inputs, AMissingFileOrAFolderIsNamed) {
  const TemporaryFolder folder;
  EXPECT_THAT(error_of(ErrorCode::kFile, [&] { hear_file(folder / "absent.wav"); }),
              AllOf(HasSubstr("absent.wav"), HasSubstr("No such file")));
  EXPECT_THAT(error_of(ErrorCode::kFile, [&] { hear_file(folder.path()); }), HasSubstr("folder"));
}

#ifndef _WIN32
TEST(Inputs, APathMayBeAFifo) {
  const TemporaryFolder folder;
  const Path fifo = folder / "fifo";
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  const std::string bytes = recording("video.mp4");
  const std::jthread writer([&] { std::ofstream(fifo) << bytes; });
  EXPECT_TRUE(hear_file(fifo).samples == hear_bytes(bytes).samples);
}
#endif

TEST(Inputs, SamplesDoNotDependOnTheSizesAskedFor) {
  const std::string bytes = recording("changing_rate.aac");
  const Observer observer;
  for (const size_t chunk_size : {1, 333, 1000000}) {
    const auto source = open_audio_stream(pipe_of(bytes), "clip", observer);
    EXPECT_TRUE(read_all(*source, chunk_size) == hear_bytes(bytes).samples) << chunk_size;
    EXPECT_TRUE(read_all(*source).empty());
  }
}

TEST(Inputs, APipeIsReadOnlyAsFarAsNeeded) {
  const std::string header = Wav().bytes();
  size_t served = 0;
  const ByteReader endless = [&](std::span<std::byte> buffer) {
    std::ranges::fill(buffer, std::byte{});
    if (served == 0) std::memcpy(buffer.data(), header.data(), header.size());
    served += buffer.size();
    return buffer.size();
  };
  const Observer observer;
  std::vector<float> minute(size_t{60} * kSampleRate);
  EXPECT_EQ(open_audio_stream(endless, "clip", observer)->read(minute), minute.size());
  EXPECT_LT(served, minute.size() * sizeof(int16_t) + 200000);
}

TEST(Inputs, AReadersExceptionReachesTheCaller) {
  const std::string bytes = recording("s32.wav");
  for (const int good_reads : {0, 3, 1000}) {
    const auto open = [&](const Observer& observer) {
      return open_audio_stream(
          [left = good_reads, pipe = pipe_of(bytes)](std::span<std::byte> buffer) mutable {
            if (left-- == 0) throw std::range_error("the reader's own");
            return pipe(buffer);
          },
          "clip", observer);
    };
    EXPECT_THROW(hear_source(open), std::range_error) << good_reads;
  }
}

TEST(Inputs, FfmpegPrintsNothingAndTheHostKeepsItsLog) {
  const std::string cut = recording("eac3.mkv").substr(0, 30000);
  av_log_set_level(AV_LOG_DEBUG);
  testing::internal::CaptureStderr();
  {
    const std::jthread other([&] { hear_bytes(cut); });
    hear_pipe(cut);
  }
  av_log(nullptr, AV_LOG_DEBUG, "the host's own");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "the host's own");
  av_log_set_level(AV_LOG_INFO);
}

}  // namespace
}  // namespace harken
