// Seeded data on a device, surrounded by poison, and the comparison of what comes back.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "backends/ops.h"

namespace harken {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The error allowed in a value, as a share of its size or its row's RMS, whichever is larger.
struct Tolerance {
  float fast = 0;
  float exact = 0;
  float in_bytes = fast;  // for a fast back end that attends in 8 bits
};

// Copies, ids, and results that must not depend on the batch.
constexpr Tolerance kIdentical = {0, 0};
// f32 sums of up to 5120 terms err by about 2^-24 √5120 = 4e-6, and the worst of a million by more.
constexpr Tolerance kSingle = {3e-5F, 3e-5F};
// As kSingle, then stored as an operand: bf16 rounds by up to 2^-8.
constexpr Tolerance kStored = {4e-3F, 3e-5F};
// Both factors of each product round to bf16, for a deviation of 2e-3. This allows six of those,
// a row whose RMS an activation has lowered, and the rounding of the result.
constexpr Tolerance kHalf = {2e-2F, 3e-5F};
// With 8 bits for all four factors, a score that is off by a few hundredths moves its weight by as
// much. The worst of a million values errs by five times the deviation.
constexpr Tolerance kRough = {kHalf.fast, kHalf.exact, 1.5e-1F};
// An input on the edge between two 8-bit steps may fall either way, and each one that does moves
// an output by up to 1e-2 at the least width.
constexpr Tolerance kQuantized = {2e-2F, 2e-2F};
// Rounding to bf16 on the way to 8 bits moves 3% of the inputs by a step: a deviation of 8e-3.
// So does an earlier product that differs by one step.
constexpr Tolerance kRequantized = {6e-2F, 6e-2F};

// Those results, rounded to 8 bits for one more product.
constexpr Tolerance kTwiceRequantized = {1e-1F, 1e-1F};

// A matrix in host memory.
struct Table {
  int rows = 0;
  int columns = 0;
  std::vector<float> values;

  Table(int row_count, int column_count, float fill = 0)
      : rows(row_count), columns(column_count), values(static_cast<size_t>(rows) * columns, fill) {}
  float& at(int row, int column) { return values[static_cast<size_t>(row) * columns + column]; }
  std::span<float> row(int index) { return {&at(index, 0), static_cast<size_t>(columns)}; }
};

// Exact in bf16, so that the reference sees the same operands as any back end.
Table rounded(Table table);

// Sequences with rows before, between and after them that belong to none.
struct Sequences {
  std::vector<Span> spans;
  int rows = 0;

  explicit Sequences(const std::vector<int>& lengths);
  Table with_nan_gaps(Table table) const;
};

// Weights that keep a row's RMS, and a bias.
struct Layer {
  Table weights;
  std::vector<float> bias;
  Int8Matrix int8;  // empty unless the shape suits it
};

// Made once for each shape.
const Layer& seeded_layer(int outputs, int inputs);

enum class Arithmetic { kInt8, kFloat, kExactFloat };
const char* name_of(Arithmetic arithmetic);

struct Record {
  std::string label;
  Table table;
  Tolerance tolerance;
};

void expect_close(const std::vector<Record>& actual, const std::vector<Record>& expected,
                  float Tolerance::*which);

// Owns what a scenario puts on the device. Every matrix is a strided view inside a border of NaN.
class Rig {
 public:
  explicit Rig(Ops& device) : ops(device), operand(device.traits().operand_type) {}

  Ops& ops;
  const Type operand;

  // Bell-shaped around zero, and the same on every system.
  Table random(int rows, int columns, float deviation = 1);
  // Whole multiples of a power of two, reaching ±127 in each row, so that 8 bits hold them exactly.
  Table random_steps(int rows, int columns);

  Matrix matrix(const Table& table, Type type = Type::kF32);
  Matrix operands(const Table& table) { return matrix(rounded(table), operand); }
  // Filled with a NaN of its own, which shows the values that were not written.
  Matrix output(int rows, int columns, Type type = Type::kF32);
  void overwrite(Matrix matrix, const Table& table);

  template <class T>
  T* array(const std::vector<T>& values) {
    void* data = poisoned(values.size() * sizeof(T));
    ops.upload(data, std::as_bytes(std::span(values)));
    return static_cast<T*>(data);
  }
  template <class T>
  std::vector<T> read(const T* data, size_t count) {
    std::vector<T> values(count);
    ops.download(std::as_writable_bytes(std::span(values)), data);
    return values;
  }
  // Bytes that are NaN in every floating-point format.
  void* poisoned(size_t bytes);

  Batch batch(const Sequences& sequences);
  Norm norm(int columns);
  Memory memory(int width, int left, int channels);
  const Linear& linear(const Layer& layer, Arithmetic arithmetic, bool with_bias = true);

  // `matrix` is one that matrix() or output() gave. Fails the test if its border has changed.
  Table read(Matrix matrix);
  void record(const std::string& label, Table table, Tolerance tolerance);
  void record(const std::string& label, Matrix matrix, Tolerance tolerance);
  const std::vector<Record>& records() const { return records_; }

 private:
  std::mt19937 engine_{1};
  std::vector<Buffer> buffers_;
  std::vector<std::unique_ptr<Linear>> linears_;
  std::vector<Record> records_;
};

}  // namespace harken
