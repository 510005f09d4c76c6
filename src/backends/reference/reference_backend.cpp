#include "backends/reference/reference_backend.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <numbers>
#include <numeric>

#include "backends/reference/decoder.h"
#include "backends/reference/plain.h"
#include "base/aligned.h"

namespace harken {
namespace reference {
namespace {

struct PlainFilterBank : FilterBank {
  FilterBankSpec spec;
};

Vector normalise(Vector x, const Norm& norm) {
  const auto count = static_cast<double>(x.size());
  const double mean = std::accumulate(x.begin(), x.end(), 0.0) / count;
  for (double& value : x) value -= mean;
  const double variance = std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / count;
  for (size_t c = 0; c < x.size(); ++c) {
    x[c] = x[c] / std::sqrt(variance + norm.epsilon) * norm.gain[c] + norm.bias[c];
  }
  return x;
}

Vector activate(Vector x, Activation activation) {
  for (double& value : x) {
    if (activation == Activation::kRelu && value < 0) value = 0;
    if (activation == Activation::kGelu) value *= (1 + std::erf(value / std::numbers::sqrt2)) / 2;
  }
  return x;
}

Vector power_spectrum(Vector frame, const FilterBankSpec& spec) {
  if (spec.remove_mean) {
    const double mean = std::accumulate(frame.begin(), frame.end(), 0.0) / FilterBankSpec::kFrame;
    for (double& sample : frame) sample -= mean;
  }
  for (int i = FilterBankSpec::kFrame - 1; i >= 0; --i) {
    frame[i] = (frame[i] - spec.preemphasis * frame[std::max(i - 1, 0)]) * spec.window[i];
  }
  Vector power(spec.dft_size / 2 + 1);
  for (size_t k = 0; k < power.size(); ++k) {
    const auto turn =
        std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / spec.dft_size);
    std::complex<double> sum = 0;
    for (int i = FilterBankSpec::kFrame - 1; i >= 0; --i) sum = sum * turn + frame[i];
    power[k] = std::norm(sum);
  }
  return power;
}

// Calls visit(sequence, its span, t) for every row of a batch.
template <class Visit>
void for_each_row(const Batch& batch, Visit visit) {
  for (int i = 0; i < batch.count; ++i) {
    for (int t = 0; t < batch.spans[i].length; ++t) visit(i, batch.spans[i], t);
  }
}

class ReferenceOps final : public Ops {
 public:
  const Traits& traits() const override { return traits_; }

  size_t free_memory() const override { return std::numeric_limits<size_t>::max(); }

  Buffer allocate(size_t bytes) override { return {allocate_aligned(bytes), free_aligned}; }

  void upload(void* to, std::span<const std::byte> from) override {
    std::copy(from.begin(), from.end(), static_cast<std::byte*>(to));
  }

  void download(std::span<std::byte> to, const void* from) override {
    std::copy_n(static_cast<const std::byte*>(from), to.size(), to.begin());
  }

  std::unique_ptr<Linear> load_linear(const Int8Matrix& weights,
                                      std::span<const float> bias) override {
    std::vector<float> values;
    for (int o = 0; o < weights.outputs; ++o) {
      for (int i = 0; i < weights.inputs; ++i) {
        values.push_back(weights.scales[o] *
                         static_cast<float>(weights.values[weights.offset(o, i)]));
      }
    }
    auto linear = load_linear(values, weights.outputs, bias, Precision::kExact);
    static_cast<PlainLinear&>(*linear).rounds_input = true;
    return linear;
  }

  std::unique_ptr<Linear> load_linear(std::span<const float> weights, int outputs,
                                      std::span<const float> bias,
                                      Precision /*precision*/) override {
    auto linear = std::make_unique<PlainLinear>();
    linear->outputs = outputs;
    linear->inputs = static_cast<int>(weights.size() / outputs);
    linear->weights.assign(weights.begin(), weights.end());
    linear->bias.assign(bias.begin(), bias.end());
    return linear;
  }

  std::unique_ptr<FilterBank> load_filter_bank(const FilterBankSpec& spec) override {
    auto bank = std::make_unique<PlainFilterBank>();
    bank->spec = spec;
    return bank;
  }

  void log_mel(Matrix out, const Batch& frames, const float* samples, const Span* clips,
               const FilterBank& bank) override {
    const FilterBankSpec& spec = static_cast<const PlainFilterBank&>(bank).spec;
    for_each_row(frames, [&](int i, Span span, int t) {
      Vector frame(FilterBankSpec::kFrame);
      const int first = t * FilterBankSpec::kHop;
      for (int j = 0; j < FilterBankSpec::kFrame && first + j < clips[i].length; ++j) {
        frame[j] = samples[clips[i].start + first + j];
      }
      const Vector power = power_spectrum(frame, spec);
      Vector mels(spec.mels);
      for (size_t m = 0; m < mels.size(); ++m) {
        const double sum =
            std::inner_product(power.begin(), power.end(), &spec.filters[m * power.size()], 0.0);
        mels[m] = std::log(std::max<double>(sum, spec.floor));
      }
      write(out, span.start + t, mels);
    });
  }

  void limit_range(Matrix x, const Batch& batch, float range, float scale, float offset) override {
    Vector peaks(batch.count, -INFINITY);
    for_each_row(batch, [&](int i, Span span, int t) {
      for (const double value : read(x, span.start + t)) peaks[i] = std::max(peaks[i], value);
    });
    for_each_row(batch, [&](int i, Span span, int t) {
      Vector row = read(x, span.start + t);
      for (double& value : row) value = std::max(value, peaks[i] - range) * scale + offset;
      write(x, span.start + t, row);
    });
  }

  void stack_frames(Matrix out, const Batch& rows, Matrix in, const Span* frames,
                    const Stacking& stacking) override {
    for_each_row(rows, [&](int i, Span span, int t) {
      Vector row(out.columns);
      for (int c = 0; c < out.columns; ++c) {
        const int wanted = stacking.step * t - stacking.left + c / in.columns;
        const int frame = std::clamp(wanted, 0, frames[i].length - 1);
        if (frame == wanted || stacking.repeat_edges) {
          row[c] = in.row<float>(frames[i].start + frame)[c % in.columns];
        }
        if (stacking.scale != nullptr) row[c] = (row[c] + stacking.shift[c]) * stacking.scale[c];
      }
      write(out, span.start + t, row);
    });
  }

  void gather_rows(Matrix out, Matrix table, const int32_t* indices, bool accumulate) override {
    for (int r = 0; r < out.rows; ++r) {
      if (indices[r] >= 0) write(out, r, read(table, indices[r]), accumulate);
    }
  }

  void mix_rows(Matrix out, Matrix in, const RowMix* mixes, const float* weights) override {
    for (int r = 0; r < out.rows; ++r) {
      Vector sum(out.columns);
      for (int i = 0; i < mixes[r].count; ++i) {
        const Vector row = read(in, mixes[r].first_row + i);
        for (int c = 0; c < out.columns; ++c) sum[c] += weights[mixes[r].first_weight + i] * row[c];
      }
      write(out, r, sum);
    }
  }

  void norm(Matrix out, Matrix in, const Norm& norm) override {
    for (int r = 0; r < out.rows; ++r) write(out, r, normalise(read(in, r), norm));
  }

  void linear(Matrix out, Matrix in, const Linear& weights, Epilogue epilogue) override {
    for (int r = 0; r < out.rows; ++r) {
      const Vector y = plain(weights).apply(read(in, r));
      write(out, r, activate(y, epilogue.activation), epilogue.accumulate);
    }
  }

  void norm_linear(Matrix out, Matrix in, const Norm& norm, const Linear& weights,
                   Epilogue epilogue) override {
    for (int r = 0; r < out.rows; ++r) {
      const Vector y = plain(weights).apply(normalise(read(in, r), norm));
      write(out, r, activate(y, epilogue.activation), epilogue.accumulate);
    }
  }

  void cross_attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads, const Batch& queries,
                       const Span* keys) override {
    for_each_row(queries, [&](int i, Span span, int t) {
      write(out, span.start + t,
            attend(read(q, span.start + t), k.slice_rows(keys[i].start, keys[i].length),
                   v.slice_rows(keys[i].start, keys[i].length), q.columns / heads));
    });
  }

  void fsmn(Matrix out, Matrix v, const Memory& memory, const Batch& batch,
            bool accumulate) override {
    for_each_row(batch, [&](int /*sequence*/, Span span, int t) {
      Vector sum = read(v, span.start + t);
      for (int j = 0; j < memory.taps.rows; ++j) {
        const int source = t + j - memory.left;
        if (source < 0 || source >= span.length) continue;
        for (int c = 0; c < v.columns; ++c) {
          sum[c] += double{memory.taps.row<float>(j)[c]} * v.row<float>(span.start + source)[c];
        }
      }
      write(out, span.start + t, sum, accumulate);
    });
  }

  void softmax(Matrix out, Matrix logits, int first) override {
    for (int r = 0; r < out.rows; ++r) {
      const double total = log_sum_exp(read(logits, r));
      Vector row = read(logits.slice_columns(first, out.columns), r);
      for (double& value : row) value = std::exp(value - total);
      write(out, r, row);
    }
  }

  void top_tokens(TopTokens* out, Matrix in, const Linear& head, const uint8_t* allowed,
                  int count) override {
    for (int r = 0; r < in.rows; ++r) {
      Vector logits = plain(head).apply(read(in, r));
      out[r].blank_logit = static_cast<float>(logits[0]);
      for (int id = 0; allowed != nullptr && id < head.outputs; ++id) {
        if (allowed[id] == 0) logits[id] = -INFINITY;
      }
      out[r].log_sum_exp = static_cast<float>(log_sum_exp(logits));
      for (int rank = 0; rank < count; ++rank) {
        const auto best = std::max_element(logits.begin(), logits.end());
        out[r].ids[rank] = static_cast<int32_t>(best - logits.begin());
        out[r].logits[rank] = static_cast<float>(*best);
        *best = -INFINITY;
      }
    }
  }

  DecoderOps& decoder() override { return *decoder_; }

 private:
  std::unique_ptr<DecoderOps> decoder_ = make_decoder();
  Traits traits_ = {.name = "reference", .operations_per_second = 1e9};
};

}  // namespace
}  // namespace reference

std::unique_ptr<Ops> open_reference() { return std::make_unique<reference::ReferenceOps>(); }

}  // namespace harken
