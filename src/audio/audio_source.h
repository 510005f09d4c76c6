// Sound as the models want it: 16 kHz mono floats, full scale at 1, pulled a chunk at a time.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/files.h"
#include "base/observer.h"

namespace harken {

inline constexpr int kSampleRate = 16000;

class AudioSource {
 public:
  virtual ~AudioSource() = default;

  // Fills `samples` and returns their count, which falls short only at the end of the sound.
  // The samples do not depend on the sizes that are asked for, and are finite: a NaN or an
  // infinity throws kBadAudio.
  virtual size_t read(std::span<float> samples) = 0;

  // The length that the container claims, for progress alone; 0 if unknown.
  virtual double expected_seconds() const = 0;

  // Lets this many threads decode ahead of read(), where that pays. It changes no sample.
  virtual void set_helpers(int /*threads*/) {}
};

// Fills some of the buffer and returns the count of bytes; 0 is the end. It may throw.
using ByteReader = std::function<size_t(std::span<std::byte>)>;

// These recognise the format by content. They throw kFile or kBadAudio, naming the input, and
// warn through `observer` about damage that they could play past. The bytes, samples and observer
// must outlive the source.
std::unique_ptr<AudioSource> open_audio_file(const Path& path, const Observer& observer);
std::unique_ptr<AudioSource> open_audio_bytes(std::span<const std::byte> bytes,
                                              const std::string& name, const Observer& observer);
std::unique_ptr<AudioSource> open_audio_stream(ByteReader reader, const std::string& name,
                                               const Observer& observer);

// Interleaved samples at any rate. They must outlive the source. Throws kBadAudio.
std::unique_ptr<AudioSource> open_audio_samples(std::span<const float> samples, int sample_rate,
                                                int channels);

}  // namespace harken
