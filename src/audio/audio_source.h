// Sound as the models want it: 16 kHz mono floats, full scale at 1, pulled a chunk at a time.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "audio/byte_source.h"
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

struct AudioChoice {
  int track = 0;  // from 1, among the sound tracks; 0 for the default one
  bool split_channels = false;
};

// One source, or one for each channel if they are split. All are read by the same thread.
using AudioSides = std::vector<std::unique_ptr<AudioSource>>;

// Recognises the format by content. The samples are on the file's clock: a late start and dropouts
// are filled with silence. Throws kFile or kBadAudio, naming the input. The observer, which must
// outlive the sources, hears which of several tracks was taken, and of damage that was played past.
AudioSides open_audio(const ByteSource& bytes, const AudioChoice& choice, const Observer& observer);

// Interleaved samples at any rate. They must outlive the source. `channel` is the one to take, from
// 1, or 0 to mix them. Throws kBadAudio.
std::unique_ptr<AudioSource> open_audio_samples(std::span<const float> samples, int sample_rate,
                                                int channels, int channel = 0);

}  // namespace harken
