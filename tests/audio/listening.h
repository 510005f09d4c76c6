// Making sound, reading it back through an AudioSource, and measuring what came out.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "audio/audio_source.h"
#include "support/testing.h"

namespace harken {

inline std::unique_ptr<AudioSource> open_audio_file(const Path& path, const Observer& observer) {
  return std::move(open_audio(bytes_of_file(path), {}, observer).at(0));
}

inline std::unique_ptr<AudioSource> open_audio_bytes(std::span<const std::byte> bytes,
                                                     const std::string& name,
                                                     const Observer& observer, int track = 0) {
  return std::move(open_audio(bytes_of_memory(bytes, name), {track}, observer).at(0));
}

inline std::unique_ptr<AudioSource> open_audio_stream(ByteReader reader, const std::string& name,
                                                      const Observer& observer) {
  return std::move(open_audio(bytes_of_pipe(std::move(reader), name), {}, observer).at(0));
}

// The bytes of a file that make_recordings.sh wrote.
inline std::string recording(std::string_view name) {
  return read_file(path_from_utf8(HARKEN_RECORDINGS) / name);
}

// Makes a file's name fit to be a test's.
inline std::string name_test(const testing::TestParamInfo<const char*>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '.', '_');
  return name;
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string riff_chunk(std::string_view type, std::string_view body) {
  return concat(type, bytes_of(std::vector{static_cast<uint32_t>(body.size())}), body);
}

struct Wav {
  uint16_t codec = 1;  // integers; 3 is floats
  uint16_t channels = 1;
  uint32_t sample_rate = kSampleRate;
  uint16_t bits = 16;
  std::string before;  // other chunks
  std::string data;
  std::string after;

  std::string bytes() const {
    const auto frame_bytes = static_cast<uint16_t>(channels * bits / 8);
    const std::string format = bytes_of(std::vector{codec, channels}) +
                               bytes_of(std::vector{sample_rate, sample_rate * frame_bytes}) +
                               bytes_of(std::vector{frame_bytes, bits});
    return riff_chunk("RIFF", concat("WAVE", riff_chunk("fmt ", format), before,
                                     riff_chunk("data", data), after));
  }
};

// At half of full scale.
inline std::vector<float> tone(double hertz, int sample_rate, double seconds) {
  std::vector<float> samples(static_cast<size_t>(seconds * sample_rate));
  const double step = 2 * std::numbers::pi * hertz / sample_rate;
  for (size_t i = 0; i < samples.size(); ++i) {
    samples[i] = static_cast<float>(0.5 * std::sin(step * static_cast<double>(i)));
  }
  return samples;
}

// The amplitude of one frequency in the fifth of a second from `start_seconds` on.
inline double amplitude(const std::vector<float>& samples, double hertz, double start_seconds) {
  constexpr int kLength = kSampleRate / 5;
  const auto start = static_cast<size_t>(start_seconds * kSampleRate);
  std::complex<double> sum;
  for (int i = 0; i < kLength; ++i) {
    const double phase = 2 * std::numbers::pi * hertz * i / kSampleRate;
    sum += std::polar(1.0, phase) * double{samples.at(start + i)};
  }
  return 2 * std::abs(sum) / kLength;
}

inline std::vector<float> read_all(AudioSource& source, size_t chunk_size = 4000) {
  std::vector<float> samples;
  std::vector<float> chunk(chunk_size);
  for (;;) {
    const auto count = static_cast<ptrdiff_t>(source.read(chunk));
    samples.insert(samples.end(), chunk.begin(), chunk.begin() + count);
    if (count < std::ssize(chunk)) return samples;
  }
}

// Hands out `bytes` in awkward pieces.
inline ByteReader pipe_of(std::string_view bytes) {
  return [bytes](std::span<std::byte> buffer) mutable {
    const size_t count = std::min({bytes.size(), buffer.size(), size_t{997}});
    std::memcpy(buffer.data(), bytes.data(), count);
    bytes.remove_prefix(count);
    return count;
  };
}

struct Heard {
  std::vector<float> samples;
  std::vector<std::string> warnings;
  std::vector<std::string> remarks;
  double expected_seconds = 0;

  double seconds() const { return static_cast<double>(samples.size()) / kSampleRate; }
};

template <class Open>
Heard hear_source(Open open) {
  Heard heard;
  const Observer observer{.on_log = [&](LogLevel level, const std::string& text) {
    (level == LogLevel::kInfo ? heard.remarks : heard.warnings).push_back(text);
  }};
  const std::unique_ptr<AudioSource> source = open(observer);
  heard.expected_seconds = source->expected_seconds();
  heard.samples = read_all(*source);
  return heard;
}

inline Heard hear_bytes(std::string_view bytes) {
  return hear_source([&](const Observer& observer) {
    return open_audio_bytes(std::as_bytes(std::span(bytes)), "clip", observer);
  });
}

inline Heard hear_pipe(std::string_view bytes) {
  return hear_source([&](const Observer& observer) {
    return open_audio_stream(pipe_of(bytes), "clip", observer);
  });
}

inline Heard hear_file(const Path& path) {
  return hear_source([&](const Observer& observer) { return open_audio_file(path, observer); });
}

}  // namespace harken
