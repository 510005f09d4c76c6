// Recording, through PortAudio.
#pragma once

#include <memory>
#include <span>
#include <string>

namespace harken::app {

// A line for each, with its number.
std::string list_microphones();

class Microphone {
 public:
  // `wanted` is a number from that list or a part of a name, or empty for the system's choice.
  explicit Microphone(const std::string& wanted);
  ~Microphone();

  const std::string& name() const { return name_; }
  int sample_rate() const { return sample_rate_; }
  int channels() const { return channels_; }

  void start();
  // Waits for interleaved samples. False if the system lost some before them.
  bool read(std::span<float> samples);

 private:
  struct Stream;
  std::unique_ptr<Stream> stream_;
  std::string name_;
  int sample_rate_ = 0;
  int channels_ = 0;
};

}  // namespace harken::app
