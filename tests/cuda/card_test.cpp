// What only the CUDA back end does, and so tests/ops does not cover. These need a card.
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "backends/decoder_ops.h"
#include "models/lanes.h"
#include "support/open_cuda.h"
#include "support/testing.h"
#include "weights/quantize.h"

namespace harken {
namespace {

constexpr int kWidth = 512;

class CardTest : public testing::Test {
 protected:
  void SetUp() override {
    try {
      ops = open_cuda(Precision::kFast);
    } catch (const Error& error) {
      ASSERT_FALSE(environment_variable("HARKEN_TEST_REQUIRE_CUDA")) << error.what();
      GTEST_SKIP() << "no usable GPU: " << error.what();
    }
  }

  std::vector<float> random(size_t count, float deviation = 1) {
    std::uniform_real_distribution<float> distribution(-deviation, deviation);
    std::vector<float> values(count);
    for (float& value : values) value = distribution(engine_);
    return values;
  }

  template <class T>
  T* put(const std::vector<T>& values) {
    auto* data = static_cast<T*>(take(values.size() * sizeof(T)));
    ops->upload(data, std::as_bytes(std::span(values)));
    return data;
  }

  template <class T>
  std::vector<T> get(const T* data, size_t count) {
    std::vector<T> values(count);
    ops->download(std::as_writable_bytes(std::span(values)), data);
    return values;
  }

  Matrix matrix(int rows, int columns, Type type = Type::kF32) {
    return {take(size_of(type) * rows * columns), rows, columns, columns, type};
  }

  std::unique_ptr<Linear> int8_layer(int outputs, int inputs) {
    return ops->load_linear(quantize(random(static_cast<size_t>(outputs) * inputs, 0.1F), outputs),
                            random(outputs));
  }

  // So small a share of the card that a few rows are a large batch.
  void use_a_sliver() const { ops->use_lane(0, 64); }

  std::unique_ptr<Ops> ops;

 private:
  void* take(size_t bytes) { return buffers_.emplace_back(ops->allocate(bytes)).get(); }

  std::vector<Buffer> buffers_;
  std::mt19937 engine_{1};
};

// tests/ops holds small batches to the reference. This ties to them the kernels that only batches
// too large for the reference reach.
TEST_F(CardTest, EveryBatchSizeGivesAClipTheSameBits) {
  constexpr int kRows = 171;
  constexpr int kMostClips = 200;
  const Type operand = ops->traits().operand_type;
  const auto qkv = int8_layer(3 * kWidth, kWidth);
  const auto out = int8_layer(kWidth, kWidth);
  const auto up = int8_layer(4 * kWidth, kWidth);
  const auto down = int8_layer(kWidth, 4 * kWidth);
  const auto head = int8_layer(25055, kWidth);
  const Norm norm = {put(random(kWidth)), put(random(kWidth))};
  const Memory memory = {{put(random(11 * kWidth)), 11, kWidth, kWidth}, 5};
  const std::vector<float> clip = random(kRows * kWidth);
  const Matrix all_x = matrix(kMostClips * kRows, kWidth);
  const Matrix wide = matrix(kMostClips * kRows, 4 * kWidth, operand);
  TopTokens* top = put(std::vector<TopTokens>(kMostClips * kRows));

  // The last clip's rows, then its tokens.
  const auto run = [&](int clips) {
    std::vector<Span> spans;
    for (int i = 0; i < clips; ++i) {
      spans.push_back({i * kRows, kRows});
      ops->upload(all_x.row<float>(i * kRows), std::as_bytes(std::span(clip)));
    }
    const Matrix x = all_x.slice_rows(0, clips * kRows);
    const Matrix hidden = wide.slice_rows(0, x.rows);
    const Matrix projected = hidden.slice_columns(0, 3 * kWidth);
    const auto [q, k, v, context] = split_columns<4>(hidden);
    const Batch batch = {put(spans), clips, kRows};
    ops->norm_linear(projected, x, norm, *qkv, {});
    for (const Linear* next : {qkv.get(), static_cast<Linear*>(nullptr)}) {
      ops->attention_and_fsmn(context, x, q, k, v, 4, memory, batch, true);
      ops->end_layer(x, projected, hidden, context, {*out, norm, *up, *down, norm, next});
    }
    ops->top_tokens(top, x, *head, nullptr, TopTokens::kCapacity);
    std::vector<float> result = get(x.row<float>(x.rows - kRows), clip.size());
    for (const TopTokens& row : get(top + x.rows - kRows, kRows)) {
      result.insert(result.end(), std::begin(row.ids), std::end(row.ids));
      result.push_back(row.log_sum_exp);
    }
    return result;
  };

  const std::vector<float> alone = run(1);
  for (const int clips : {2, 3, 6, 16, 40, 64, 96, kMostClips}) {
    EXPECT_TRUE(run(clips) == alone) << clips << " clips";
  }
}

TEST_F(CardTest, EndingALayerAtOnceGivesTheBitsOfItsParts) {
  const int rows = 2 * 64 + 3;
  const Type operand = ops->traits().operand_type;
  const auto out = int8_layer(kWidth, kWidth);
  const auto up = int8_layer(4 * kWidth, kWidth);
  const auto down = int8_layer(kWidth, 4 * kWidth);
  const Norm norm = {put(random(kWidth)), put(random(kWidth))};
  const std::vector<float> input = random(rows * kWidth);
  const Matrix context = matrix(rows, kWidth, operand);
  const Matrix hidden = matrix(rows, 4 * kWidth, operand);
  ops->linear(context, {put(input), rows, kWidth, kWidth}, *out, {});

  for (const Activation activation : {Activation::kRelu, Activation::kGelu}) {
    const LayerEnd end = {*out, norm, *up, *down, norm, out.get(), activation};
    const auto run = [&](bool at_once) {
      const Matrix x = {put(input), rows, kWidth, kWidth};
      const Matrix projected = matrix(rows, kWidth, operand);
      at_once ? ops->end_layer(x, projected, hidden, context, end)
              : ops->Ops::end_layer(x, projected, hidden, context, end);
      return std::pair(get(x.row<float>(0), input.size()),
                       get(projected.row<uint8_t>(0), input.size() * size_of(operand)));
    };
    ops->use_lane(0, 1);
    const auto in_parts = run(false);
    EXPECT_TRUE(run(true) == in_parts);
    use_a_sliver();
    EXPECT_TRUE(run(true) == in_parts);
  }
}

TEST_F(CardTest, ManyLongRowsGetTheBitsThatAFewDo) {
  constexpr int kRows = 128 + 67;
  constexpr int kFew = 5;
  constexpr int kInputs = 768;
  const Type operand = ops->traits().operand_type;
  const Norm norm = {put(random(kInputs)), put(random(kInputs))};
  const Matrix in = {put(random(kRows * kInputs)), kRows, kInputs, kInputs};
  use_a_sliver();
  // Only the first is a whole number of wide tiles.
  for (const int outputs : {768, 896}) {
    const auto layer = int8_layer(outputs, kInputs);
    const std::vector<float> start = random(kRows * outputs);
    for (const Epilogue epilogue :
         {Epilogue{}, {Activation::kRelu}, {Activation::kGelu}, {.accumulate = true}}) {
      const Type type = epilogue.accumulate ? Type::kF32 : operand;
      const auto fresh = [&] { return Matrix{put(start), kRows, outputs, outputs, type}; };
      const Matrix many = fresh();
      const Matrix few = fresh();
      ops->norm_linear(many, in, norm, *layer, epilogue);
      for (const int first : {0, 62, kRows - kFew}) {
        ops->norm_linear(few.slice_rows(first, kFew), in.slice_rows(first, kFew), norm, *layer,
                         epilogue);
        const auto bytes = [&](Matrix of) {
          return get(of.slice_rows(first, kFew).row<uint8_t>(0), kFew * outputs * size_of(type));
        };
        EXPECT_TRUE(bytes(many) == bytes(few)) << outputs << " outputs, row " << first;
      }
    }
  }
}

TEST_F(CardTest, ALoneRowGetsTheBitsThatItDoesInABatch) {
  constexpr int kRows = 17;
  for (const int width : {384, 512, 1280}) {
    const auto up = int8_layer(128, width);
    const auto down = int8_layer(width, 128);
    const Norm norm = {put(random(width)), put(random(width))};
    const std::vector<float> input = random(kRows * width);
    const Matrix hidden = matrix(kRows, 128, ops->traits().operand_type);
    const auto first_row = [&](int rows) {
      const Matrix x = {put(input), rows, width, width};
      ops->feed_forward(x, hidden.slice_rows(0, rows), norm, *up, Activation::kGelu, *down);
      return get(x.row<float>(0), width);
    };
    EXPECT_EQ(first_row(1), first_row(kRows)) << width;
  }
}

TEST_F(CardTest, AHeadOfSoundGivesTheSameBitsWholeAndSplit) {
  constexpr int kRows = 8;
  constexpr int kColumns = 128;
  const CacheSection section = {0, 600};
  const auto operands = [&](int rows) {
    const Matrix values = matrix(rows, kColumns, ops->traits().operand_type);
    ops->linear(values, {put(random(rows * kColumns)), rows, kColumns, kColumns},
                *int8_layer(kColumns, kColumns), {});
    return values;
  };
  DecoderOps& decoder = ops->decoder();
  const DecoderRow row = {
      .sound = put(std::vector<std::byte>(decoder.sound_cache_bytes(section.capacity, kColumns)))};
  const DecoderRow* rows = put(std::vector(kRows, row));
  decoder.fill_cache(rows, section, operands(section.capacity), operands(section.capacity));
  const Matrix q = operands(kRows);
  const auto first_row = [&](int count) {
    const Matrix out = matrix(count, kColumns, q.type);
    decoder.cross_attention(out, q.slice_rows(0, count), rows, section);
    return get(out.row<uint8_t>(0), kColumns * size_of(q.type));
  };
  const std::vector<uint8_t> split = first_row(1);
  use_a_sliver();
  EXPECT_EQ(first_row(kRows), split);
}

TEST_F(CardTest, LanesKeepTheirOwnScratchAndRecordings) {
  constexpr int kRows = 40;
  const int lanes = ops->traits().lanes;
  ASSERT_GT(lanes, 1);
  const auto layer = ops->load_linear(random(kWidth * kWidth), kWidth, {}, Precision::kFast);
  const std::vector<float> input = random(lanes * kRows * kWidth);
  const Matrix in = matrix(lanes * kRows, kWidth);
  const Matrix out = matrix(lanes * kRows, kWidth);
  const Matrix alone = matrix(lanes * kRows, kWidth);
  ops->linear(alone, {put(input), in.rows, kWidth, kWidth}, *layer, {});
  const std::vector<float> expected = get(alone.row<float>(0), input.size());

  constexpr int kValues = kRows * kWidth;
  for (int lane = 0; lane < lanes; ++lane) {
    ops->use_lane(lane, lanes);
    ops->upload(in.row<float>(lane * kRows),
                std::as_bytes(std::span(input).subspan(lane * kValues, kValues)));
    const auto multiply = [&](Matrix to) {
      ops->linear(to.slice_rows(lane * kRows, kRows), in.slice_rows(lane * kRows, kRows), *layer,
                  {});
    };
    ops->replay({this}, [&] { multiply(alone); });
    ops->download({}, nullptr);
    ops->replay({this}, [&] { multiply(out); });  // only this one is recorded
  }
  for (int lane = 0; lane < lanes; ++lane) {
    ops->use_lane(lane, lanes);
    EXPECT_TRUE(std::ranges::equal(get(out.row<float>(lane * kRows), kValues),
                                   std::span(expected).subspan(lane * kValues, kValues)))
        << lane;
  }
}

// Answers each task with the number of tasks in its part.
class CountingPass : public Pass {
 public:
  void start(std::span<Task* const> tasks) override {
    EXPECT_TRUE(tasks_.empty()) << "the lane's last part was not finished";
    tasks_ = tasks;
  }
  void finish() override {
    for (Task* task : tasks_) task->hearing.token_count += static_cast<int>(tasks_.size());
    tasks_ = {};
  }

 private:
  std::span<Task* const> tasks_;
};

TEST_F(CardTest, ALargeBatchRunsOnceInPartsOfLikeLengths) {
  const std::vector<float> sound(4000);
  std::vector<Task> tasks(100);
  std::vector<Task*> batch;
  for (Task& task : tasks) {
    task.samples = std::span(sound).first(batch.size() % 5 == 0 ? 4000 : 1000);
    batch.push_back(&task);
  }
  // 90 ms of work, which makes eight parts of 20,000 samples.
  Lanes(*ops, 160'000 / 0.09, [] { return std::make_unique<CountingPass>(); }).run(batch);
  for (const Task& task : tasks) EXPECT_EQ(task.hearing.token_count * task.samples.size(), 20'000);
}

TEST_F(CardTest, CopiesLongerThanTheStagingRingArriveWholeFromAnyThread) {
  std::vector<int32_t> values(10'000'003);
  std::iota(values.begin(), values.end(), 7);
  const int32_t* on_card = nullptr;
  std::thread([&] { on_card = put(values); }).join();
  EXPECT_TRUE(get(on_card, values.size()) == values);
}

TEST_F(CardTest, RunningOutOfMemoryIsAnErrorThatLeavesTheCardUsable) {
  EXPECT_THAT(error_of(ErrorCode::kOutOfMemory, [&] { ops->allocate(size_t{1} << 42); }),
              testing::HasSubstr("4194304 MB"));
  EXPECT_EQ(get(put(std::vector{5}), 1)[0], 5);
}

TEST_F(CardTest, KeepsRecentRecordingsAndForgetsOldOnes) {
  const Matrix x = {put(std::vector{0.0F}), 1, 1, 1};
  const Matrix one = {put(std::vector{1.0F}), 1, 1, 1};
  const int32_t* index = put(std::vector{0});
  int runs = 0;
  const auto add_one = [&](int key) {
    ops->replay({this, {key}}, [&] {
      ++runs;
      ops->gather_rows(x, one, index, true);
    });
  };
  // Work runs plainly the first time, and is recorded the second.
  for (int key = 1; key <= 500; ++key) add_one(key), add_one(0);
  EXPECT_EQ(runs, 502);
  for (int i = 0; i < 3; ++i) add_one(1);
  EXPECT_EQ(runs, 504);
  ops->allocate(1).reset();
  add_one(1);
  EXPECT_EQ(runs, 505);
  EXPECT_EQ(get(x.row<float>(0), 1)[0], 1004);
}

TEST_F(CardTest, LanesTakeTurnsAtRecording) {
  int runs = 0;
  const auto runs_in_a_round = [&] {
    for (int lane = 0; lane < 2; ++lane) {
      ops->use_lane(lane, 2);
      ops->replay({this}, [&] { ++runs; });
    }
    ops->download({}, nullptr);
    return std::exchange(runs, 0);
  };
  for (const int expected : {2, 2, 1, 0}) EXPECT_EQ(runs_in_a_round(), expected);
}

TEST_F(CardTest, RecordingsOutliveTheGrowthOfScratchMemory) {
  constexpr int kMostRows = 20'000;
  const auto layer = ops->load_linear(random(kWidth * kWidth), kWidth, {}, Precision::kFast);
  const Matrix in = {put(random(kMostRows * kWidth)), kMostRows, kWidth, kWidth};
  const Matrix out = matrix(kMostRows, kWidth);
  const auto first_row = [&](int rows) {
    ops->upload(out.data, std::as_bytes(std::span<const float>(std::vector<float>(kWidth))));
    ops->replay({this, {rows}},
                [&] { ops->linear(out.slice_rows(0, rows), in.slice_rows(0, rows), *layer, {}); });
    return get(out.row<float>(0), kWidth);
  };
  const std::vector<float> expected = first_row(1);
  EXPECT_NE(expected[0], 0);
  for (const int rows : {1, 3000, 3000, kMostRows, 1, 3000})
    EXPECT_EQ(first_row(rows), expected) << rows;
}

TEST_F(CardTest, AFailureWhileRecordingLeavesTheCardUsable) {
  error_of(ErrorCode::kCancelled,
           [&] { ops->replay({this}, [] { fail(ErrorCode::kCancelled, "cancelled"); }); });
  EXPECT_EQ(get(put(std::vector{5}), 1)[0], 5);
}

}  // namespace
}  // namespace harken
