// A seeded layer of a speech model, which shows whether a back end computes what the CPU does.
#pragma once

#include <memory>
#include <random>
#include <vector>

#include "backends/ops.h"

namespace harken {

struct ProbeSize {
  int clips;
  int rows;  // of each clip
  int width;
};

// A filter bank, a SAN-M layer in 8 bits, a floating-point layer and a head, as one recording.
// Every back end gets the same weights and input.
class Probe {
 public:
  Probe(Ops& ops, ProbeSize size);

  void run();
  // The latest run's results, a vector for each of the filter bank, the layers and the head.
  std::vector<std::vector<float>> results();

 private:
  std::vector<float> random(size_t count, float bound = 1);
  template <class T>
  T* put(const std::vector<T>& values);
  Matrix matrix(int rows, int columns, Type type);
  std::unique_ptr<Linear> int8_layer(int outputs, int inputs);

  Ops& ops_;
  std::minstd_rand engine_;
  std::vector<Buffer> buffers_;
  std::unique_ptr<FilterBank> bank_;
  std::unique_ptr<Linear> first_, qkv_, out_, up_, down_, head_;
  Norm norm_;
  Memory memory_;
  Batch batch_, frames_;
  const float* samples_;
  const Span* clip_;
  Matrix mels_, input_, x_, wide_;
  TopTokens* top_;
};

// The largest relative L2 error among the parts. Throws kDevice if rounding cannot explain it.
double compare_probes(const std::vector<std::vector<float>>& got,
                      const std::vector<std::vector<float>>& expected);

// Compares a small probe with the scalar reference, in a few milliseconds.
double self_test(Ops& ops);

}  // namespace harken
