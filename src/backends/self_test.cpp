#include "backends/self_test.h"

#include <algorithm>
#include <cmath>

#include "backends/reference/reference_backend.h"
#include "base/error.h"
#include "weights/quantize.h"

namespace harken {
namespace {

constexpr int kHeadWidth = 128;
constexpr int kTaps = 11;
constexpr int kTokens = 200;
constexpr int kFrames = 2;
constexpr int kMels = 16;
constexpr int kDftSize = 512;
constexpr int kSamples = FilterBankSpec::kFrame + (kFrames - 1) * FilterBankSpec::kHop;

// Rounding to 16 and 8 bits gives about 0.01, and a kernel that is left out ten times that or more.
constexpr double kMostError = 0.03;

FilterBankSpec plain_filter_bank() {
  constexpr int kBins = kDftSize / 2 + 1;
  constexpr int kBand = kBins / kMels;
  FilterBankSpec spec = {.window = std::vector<float>(FilterBankSpec::kFrame, 1),
                         .dft_size = kDftSize,
                         .mels = kMels,
                         .filters = std::vector<float>(size_t{kMels} * kBins),
                         .floor = 1e-6F};
  for (int mel = 0; mel < kMels; ++mel) {
    std::fill_n(&spec.filters[mel * (kBins + kBand)], kBand, 0.01F);
  }
  return spec;
}

template <class T>
std::vector<T> get(Ops& ops, const void* data, int count) {
  std::vector<T> values(count);
  ops.download(std::as_writable_bytes(std::span(values)), data);
  return values;
}

std::vector<std::vector<float>> run_small_probe(Ops& ops) {
  Probe probe(ops, {.clips = 2, .rows = 7, .width = kHeadWidth});
  probe.run();
  return probe.results();
}

}  // namespace

Probe::Probe(Ops& ops, ProbeSize size) : ops_(ops) {
  const int rows = size.clips * size.rows;
  const int width = size.width;
  bank_ = ops.load_filter_bank(plain_filter_bank());
  samples_ = put(random(kSamples));
  clip_ = put(std::vector<Span>{{0, kSamples}});
  frames_ = {put(std::vector<Span>{{0, kFrames}}), 1, kFrames};
  mels_ = matrix(kFrames, kMels, Type::kF32);

  first_ = ops.load_linear(random(static_cast<size_t>(width) * width, 0.1F), width, {},
                           Precision::kFast);
  qkv_ = int8_layer(3 * width, width);
  out_ = int8_layer(width, width);
  up_ = int8_layer(4 * width, width);
  down_ = int8_layer(width, 4 * width);
  head_ = int8_layer(kTokens, width);
  norm_ = {put(random(width, 2)), put(random(width))};
  memory_ = {{put(random(static_cast<size_t>(kTaps) * width, 0.2F)), kTaps, width, width},
             kTaps / 2};

  std::vector<Span> spans(size.clips);
  for (int clip = 0; clip < size.clips; ++clip) spans[clip] = {clip * size.rows, size.rows};
  batch_ = {put(spans), size.clips, size.rows};
  input_ = {put(random(static_cast<size_t>(rows) * width)), rows, width, width};
  x_ = matrix(rows, width, Type::kF32);
  wide_ = matrix(rows, 4 * width, ops.traits().operand_type);
  top_ = put(std::vector<TopTokens>(rows));
}

// Not the standard's distributions, whose values differ from one library to the next.
std::vector<float> Probe::random(size_t count, float bound) {
  std::vector<float> values(count);
  for (float& value : values) value = bound * (static_cast<float>(engine_() % 2001) / 1000 - 1);
  return values;
}

template <class T>
T* Probe::put(const std::vector<T>& values) {
  void* data = buffers_.emplace_back(ops_.allocate(values.size() * sizeof(T))).get();
  ops_.upload(data, std::as_bytes(std::span(values)));
  return static_cast<T*>(data);
}

// Cleared, so that what an earlier probe left in the same memory cannot pass for a result.
Matrix Probe::matrix(int rows, int columns, Type type) {
  return {put(std::vector<std::byte>(size_of(type) * rows * columns)), rows, columns, columns,
          type};
}

std::unique_ptr<Linear> Probe::int8_layer(int outputs, int inputs) {
  const std::vector<float> weights =
      random(static_cast<size_t>(outputs) * inputs, 2 / std::sqrt(static_cast<float>(inputs)));
  return ops_.load_linear(quantize(weights, outputs), random(outputs, 0.1F));
}

void Probe::run() {
  ops_.replay({this}, [&] {
    const auto [q, k, v, context] = split_columns<4>(wide_);
    ops_.log_mel(mels_, frames_, samples_, clip_, *bank_);
    ops_.linear(x_, input_, *first_, {});
    ops_.norm_linear(wide_.slice_columns(0, 3 * x_.columns), x_, norm_, *qkv_, {});
    ops_.attention_and_fsmn(context, x_, q, k, v, x_.columns / kHeadWidth, memory_, batch_, true);
    ops_.linear(x_, context, *out_, {.accumulate = true});
    ops_.feed_forward(x_, wide_, norm_, *up_, Activation::kRelu, *down_);
    ops_.top_tokens(top_, x_, *head_, nullptr, 1);
  });
  get<TopTokens>(ops_, top_, 1);  // waits for the device
}

std::vector<std::vector<float>> Probe::results() {
  std::vector<float> head;
  for (const TopTokens& row : get<TopTokens>(ops_, top_, x_.rows)) {
    head.insert(head.end(), {row.logits[0], row.log_sum_exp});
  }
  return {get<float>(ops_, mels_.data, mels_.rows * mels_.columns),
          get<float>(ops_, x_.data, x_.rows * x_.columns), head};
}

double compare_probes(const std::vector<std::vector<float>>& got,
                      const std::vector<std::vector<float>>& expected) {
  double worst = 0;
  for (size_t part = 0; part < expected.size(); ++part) {
    double difference = 0;
    double size = 0;
    for (size_t i = 0; i < expected[part].size(); ++i) {
      difference += std::pow(got[part][i] - expected[part][i], 2);
      size += std::pow(expected[part][i], 2);
    }
    const double error = std::sqrt(difference / size);
    if (std::isnan(error) || error > kMostError) {
      fail(ErrorCode::kDevice, "its self-test gave a wrong result (relative error ", error,
           ", against a limit of ", kMostError,
           "); undo any overclocking and update the driver, or report `harken doctor`'s output");
    }
    worst = std::max(worst, error);
  }
  return worst;
}

double self_test(Ops& ops) {
  return compare_probes(run_small_probe(ops), run_small_probe(*open_reference()));
}

}  // namespace harken
