#include "models/fsmn_vad.h"

#include <algorithm>
#include <cmath>

#include "models/front_end.h"
#include "models/weight_store.h"
#include "models/workspace.h"

namespace harken {
namespace {

constexpr int kStackedFrames = 5;
constexpr int kInputWidth = kStackedFrames * kFunAsrMels;
constexpr int kWidest = 1024;

struct FsmnVad final : Vad {
  struct Block {
    const Linear* project;
    Memory memory;
    const Linear* expand;
  };

  FsmnVad(Ops& ops, const Gguf& file) : ops(ops), store(ops) {
    const TensorSet& tensors = file.tensors();
    const auto linear = [&](const std::string& name, int outputs, int inputs, bool bias = true) {
      DenseSource source;
      source.append(tensors, "encoder." + name + ".linear", outputs, inputs, bias);
      weight_count += outputs * inputs;
      return store.dense(source, Precision::kExact).linear;
    };
    file.integer("vad.input_dim", kInputWidth, kInputWidth);
    file.integer("vad.n_mels", kFunAsrMels, kFunAsrMels);
    file.integer("vad.lfr_n", 1, 1);
    const int input_affine = file.integer("vad.input_affine_dim", 1, kWidest);
    const int width = file.integer("vad.linear_dim", 1, kWidest);
    const int projected = file.integer("vad.proj_dim", 1, kWidest);
    const int output_affine = file.integer("vad.output_affine_dim", 1, kWidest);
    const int classes = file.integer("vad.output_dim", 2, kWidest);
    const int block_count = file.integer("vad.fsmn_layers", 1, 16);
    const int taps = file.integer("vad.lorder", 1, 32);

    in1 = linear("in_linear1", input_affine, kInputWidth);
    in2 = linear("in_linear2", width, input_affine);
    for (int i = 0; i < block_count; ++i) {
      const std::string name = concat("fsmn.", i);
      const Tensor& kernel =
          tensors.get("encoder." + name + ".fsmn_block.conv_left.weight", {taps, projected});
      blocks.push_back({linear(name + ".linear", projected, width, false),
                        {store.table(kernel.floats(), taps), taps - 1},
                        linear(name + ".affine", width, projected)});
    }
    out1 = linear("out_linear1", output_affine, width);
    out2 = linear("out_linear2", classes, output_affine);

    const Cmvn cmvn = read_cmvn(tensors, kStackedFrames);
    stacking = {.width = kStackedFrames,
                .left = kStackedFrames / 2,
                .repeat_edges = true,
                .shift = store.array<float>(cmvn.shift),
                .scale = store.array<float>(cmvn.scale)};
    filter_bank = ops.load_filter_bank(funasr_filter_bank());
  }

  int frames_before() const override {
    return stacking.left + static_cast<int>(blocks.size()) * blocks[0].memory.left;
  }
  int frames_after() const override { return stacking.width - 1 - stacking.left; }
  std::unique_ptr<Runner> make_runner(const RunnerOptions& options) const override;

  Ops& ops;
  WeightStore store;
  std::unique_ptr<FilterBank> filter_bank;
  Stacking stacking;
  const Linear* in1;
  const Linear* in2;
  std::vector<Block> blocks;
  const Linear* out1;
  const Linear* out2;
  int weight_count = 0;
};

class VadRunner final : public OnePassRunner {
 public:
  VadRunner(const FsmnVad& model, const RunnerOptions& options)
      : OnePassRunner(model.ops, options, cost(model)),
        model_(model),
        workspace_(model.ops, options.tap) {}

 private:
  struct Layout {
    Span* spans;  // `clips` of samples, then of frames
    float* samples;
    Matrix mels, input, input_affine, hidden, projected, memory, output_affine, logits, silence;
  };

  static CostPerSample cost(const FsmnVad& model) {
    constexpr double kFloatPenalty = 8;  // Traits gives the rate of the integer products
    constexpr double kBytesPerFrame = 8192;
    return {kFloatPenalty * 2 * model.weight_count / FilterBankSpec::kHop,
            kBytesPerFrame / FilterBankSpec::kHop};
  }

  void run(std::span<Task* const> tasks) override {
    Packing samples, frames;
    for (const Task* task : tasks) {
      samples.add(static_cast<int>(task->samples.size()));
      frames.add(static_cast<int>(frame_count(task->samples.size())));
    }
    const BatchSizes sizes = workspace_.familiar(
        {workspace_.bucket(static_cast<int>(tasks.size()), 1), workspace_.bucket(frames.total, 256),
         workspace_.bucket(frames.longest, 256)});
    const int clips = sizes.clips;
    const int rows = sizes.rows;
    const int longest = sizes.longest;
    const Layout layout = workspace_.plan([&] { return lay_out(clips, rows); });

    std::vector<Span> spans;
    samples.append_to(spans, clips);
    frames.append_to(spans, clips);
    workspace_.upload(layout.spans, spans);
    for (size_t i = 0; i < tasks.size(); ++i) {
      workspace_.upload(layout.samples + samples.spans[i].start, tasks[i]->samples);
    }
    workspace_.replay({clips, rows, longest}, [&] {
      forward(layout, {layout.spans + clips, clips, longest});
    });

    const std::vector<float> silence =
        workspace_.download(layout.silence.row<float>(0), frames.total);
    for (size_t i = 0; i < tasks.size(); ++i) {
      const auto first = silence.begin() + frames.spans[i].start;
      tasks[i]->silence.assign(first, first + frames.spans[i].length);
      if (!std::ranges::all_of(tasks[i]->silence, [](float p) { return std::isfinite(p); })) {
        tasks[i]->error = non_finite_error();
      }
    }
  }

  Layout lay_out(int clips, int rows) {
    const auto output_of = [&](const Linear* linear) {
      return workspace_.matrix(rows, linear->outputs);
    };
    return {.spans = workspace_.array<Span>(2 * clips),
            .samples = workspace_.array<float>(static_cast<size_t>(rows) * FilterBankSpec::kHop +
                                               static_cast<size_t>(clips) * FilterBankSpec::kFrame),
            .mels = workspace_.matrix(rows, kFunAsrMels),
            .input = workspace_.matrix(rows, kInputWidth),
            .input_affine = output_of(model_.in1),
            .hidden = output_of(model_.in2),
            .projected = output_of(model_.blocks[0].project),
            .memory = output_of(model_.blocks[0].project),
            .output_affine = output_of(model_.out1),
            .logits = output_of(model_.out2),
            .silence = workspace_.matrix(rows, 1)};
  }

  void forward(const Layout& at, const Batch& frames) {
    constexpr Epilogue kRelu = {.activation = Activation::kRelu};
    Ops& ops = model_.ops;
    ops.log_mel(at.mels, frames, at.samples, at.spans, *model_.filter_bank);
    ops.stack_frames(at.input, frames, at.mels, frames.spans, model_.stacking);
    ops.linear(at.input_affine, at.input, *model_.in1, {});
    ops.linear(at.hidden, at.input_affine, *model_.in2, kRelu);
    for (const FsmnVad::Block& block : model_.blocks) {
      ops.linear(at.projected, at.hidden, *block.project, {});
      ops.fsmn(at.memory, at.projected, block.memory, frames, false);
      ops.linear(at.hidden, at.memory, *block.expand, kRelu);
    }
    ops.linear(at.output_affine, at.hidden, *model_.out1, {});
    ops.linear(at.logits, at.output_affine, *model_.out2, {});
    ops.softmax(at.silence, at.logits, 0);
    workspace_.tap("silence", at.silence);
  }

  const FsmnVad& model_;
  Workspace workspace_;
};

std::unique_ptr<Runner> FsmnVad::make_runner(const RunnerOptions& options) const {
  return std::make_unique<VadRunner>(*this, options);
}

}  // namespace

std::unique_ptr<Vad> load_vad(Ops& ops, const Gguf& file) {
  if (const std::string_view kind = file.text("general.architecture"); kind != kVadArchitecture) {
    refuse_model(file.path(), "it holds a \"", kind, "\" model, not a VAD. Name fsmn-vad.gguf.");
  }
  return std::make_unique<FsmnVad>(ops, file);
}

}  // namespace harken
