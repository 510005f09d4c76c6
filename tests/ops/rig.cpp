#include "ops/rig.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/numeric.h"
#include "weights/quantize.h"

namespace harken {
namespace {

// NaNs that arithmetic never makes, and that survive as bf16.
constexpr uint32_t kUnwritten = 0x7FD50000;
constexpr uint32_t kBorder = 0x7FEA0000;

uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }

Table random_table(std::mt19937& engine, int rows, int columns, float deviation) {
  Table table(rows, columns);
  for (float& value : table.values) {
    const uint32_t bits = engine();
    const uint32_t sum = (bits & 0x3FF) + (bits >> 10 & 0x3FF) + (bits >> 20 & 0x3FF);
    value = (static_cast<float>(sum) - 1534.5F) / 511.7F * deviation;
  }
  return table;
}

// Rows keep only the alignment that views.h promises.
int margin_of(int columns) { return columns % 8 == 0 ? 8 : 3; }

// The allocation around a matrix: one more row above and below, and a margin on the left.
Matrix surroundings(Matrix matrix) {
  const size_t lead = (matrix.stride + margin_of(matrix.columns)) * size_of(matrix.type);
  return {static_cast<std::byte*>(matrix.data) - lead, matrix.rows + 2, matrix.stride,
          matrix.stride, matrix.type};
}

float finite_rms(std::span<const float> row) {
  double squares = 0;
  int count = 0;
  for (const double value : row) {
    if (!std::isfinite(value)) continue;
    squares += value * value;
    ++count;
  }
  return static_cast<float>(std::sqrt(squares / std::max(count, 1)));
}

bool is_close(float actual, float expected, float allowed_error) {
  if ((bits_of(actual) == kUnwritten) != (bits_of(expected) == kUnwritten)) return false;
  if (!std::isfinite(expected)) return !std::isfinite(actual);
  return std::abs(actual - expected) <= allowed_error;
}

std::string describe(float value) {
  return bits_of(value) == kUnwritten ? "unwritten" : testing::PrintToString(value);
}

void expect_close(const Table& actual, const Table& expected, float tolerance) {
  ASSERT_EQ(actual.values.size(), expected.values.size());
  constexpr int kShown = 6;
  int wrong = 0;
  int last_row = 0;
  std::string examples;
  for (int row = 0; row < expected.rows; ++row) {
    const size_t start = static_cast<size_t>(row) * expected.columns;
    const auto wanted = std::span(expected.values).subspan(start, expected.columns);
    const float rms = finite_rms(wanted);
    for (int column = 0; column < expected.columns; ++column) {
      const float value = actual.values[start + column];
      const float allowed_error = tolerance * std::max(rms, std::abs(wanted[column]));
      if (is_close(value, wanted[column], allowed_error)) continue;
      last_row = row;
      if (++wrong > kShown) continue;
      examples += concat("\n  [", row, ", ", column, "] is ", describe(value), ", not ",
                         describe(wanted[column]), " within ", allowed_error);
    }
  }
  EXPECT_EQ(wrong, 0) << "of " << expected.rows << " x " << expected.columns
                      << " values are wrong, the last in row " << last_row << examples;
}

}  // namespace

Table rounded(Table table) {
  for (float& value : table.values) value = bf16_to_float(float_to_bf16(value));
  return table;
}

Sequences::Sequences(const std::vector<int>& lengths) : rows(1) {
  for (const int length : lengths) {
    spans.push_back({rows, length});
    rows += length + (spans.size() % 2 == 0 ? 3 : 0);  // every other pair touches
  }
  rows += 2;
}

Table Sequences::with_nan_gaps(Table table) const {
  Table result(table.rows, table.columns, kNan);
  for (const Span span : spans) {
    std::copy_n(&table.at(span.start, 0), span.length * table.columns, &result.at(span.start, 0));
  }
  return result;
}

const Layer& seeded_layer(int outputs, int inputs) {
  static std::map<std::pair<int, int>, Layer> layers;
  if (const auto found = layers.find({outputs, inputs}); found != layers.end()) {
    return found->second;
  }
  std::mt19937 engine(outputs + inputs);
  Layer layer = {random_table(engine, outputs, inputs, 1 / std::sqrt(static_cast<float>(inputs))),
                 random_table(engine, 1, outputs, 0.3F).values};
  if (inputs % Int8Matrix::kInputMultiple == 0) {
    layer.int8 = quantize(layer.weights.values, outputs);
  }
  return layers.emplace(std::pair(outputs, inputs), std::move(layer)).first->second;
}

const char* name_of(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kInt8) return "int8";
  return arithmetic == Arithmetic::kFloat ? "float" : "exact float";
}

void expect_close(const std::vector<Record>& actual, const std::vector<Record>& expected,
                  float Tolerance::*which) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    SCOPED_TRACE(expected[i].label);
    expect_close(actual[i].table, expected[i].table, expected[i].tolerance.*which);
  }
}

Table Rig::random(int rows, int columns, float deviation) {
  return random_table(engine_, rows, columns, deviation);
}

Table Rig::random_steps(int rows, int columns) {
  Table table = random(rows, columns, 40);
  for (int row = 0; row < rows; ++row) {
    table.at(row, static_cast<int>(engine_() % columns)) = row % 2 == 0 ? 127 : -127;
    for (float& value : table.row(row)) value = std::ldexp(std::round(value), row % 3 - 6);
  }
  return table;
}

void* Rig::poisoned(size_t bytes) {
  const std::vector<std::byte> poison(std::max<size_t>(bytes, 1), std::byte{0xFF});
  buffers_.push_back(ops.allocate(poison.size()));
  ops.upload(buffers_.back().get(), poison);
  return buffers_.back().get();
}

Matrix Rig::matrix(const Table& table, Type type) {
  const int margin = margin_of(table.columns);
  const int stride = table.columns + margin;
  buffers_.push_back(ops.allocate(size_of(type) * stride * (table.rows + 2)));
  const Matrix all = {buffers_.back().get(), table.rows + 2, stride, stride, type};
  const Matrix view = all.slice_rows(1, table.rows).slice_columns(margin, table.columns);
  overwrite(view, table);
  return view;
}

Matrix Rig::output(int rows, int columns, Type type) {
  return matrix(Table(rows, columns, std::bit_cast<float>(kUnwritten)), type);
}

void Rig::overwrite(Matrix matrix, const Table& table) {
  const Matrix all = surroundings(matrix);
  Table padded(all.rows, all.columns, std::bit_cast<float>(kBorder));
  for (int row = 0; row < table.rows; ++row) {
    std::copy_n(&table.values[static_cast<size_t>(row) * table.columns], table.columns,
                &padded.at(row + 1, margin_of(table.columns)));
  }
  if (matrix.type == Type::kF32) {
    ops.upload(all.data, std::as_bytes(std::span(padded.values)));
    return;
  }
  std::vector<uint16_t> halves(padded.values.size());
  std::transform(padded.values.begin(), padded.values.end(), halves.begin(),
                 [](float value) { return static_cast<uint16_t>(bits_of(value) >> 16); });
  ops.upload(all.data, std::as_bytes(std::span(halves)));
}

Batch Rig::batch(const Sequences& sequences) {
  int longest = 0;
  for (const Span span : sequences.spans) longest = std::max(longest, span.length);
  return {array(sequences.spans), static_cast<int>(sequences.spans.size()), longest};
}

Norm Rig::norm(int columns) {
  std::vector<float> gain = random(1, columns, 0.2F).values;
  for (float& value : gain) value += 1;
  return {array(gain), array(random(1, columns, 0.2F).values)};
}

Memory Rig::memory(int width, int left, int channels) {
  return {matrix(random(width, channels, 0.3F)), left};
}

const Linear& Rig::linear(const Layer& layer, Arithmetic arithmetic, bool with_bias) {
  const auto bias = std::span(layer.bias).first(with_bias ? layer.bias.size() : 0);
  const auto precision = arithmetic == Arithmetic::kFloat ? Precision::kFast : Precision::kExact;
  linears_.push_back(
      arithmetic == Arithmetic::kInt8
          ? ops.load_linear(layer.int8, bias)
          : ops.load_linear(layer.weights.values, layer.weights.rows, bias, precision));
  return *linears_.back();
}

Table Rig::read(Matrix matrix) {
  const Matrix all = surroundings(matrix);
  Table padded(all.rows, all.columns);
  if (matrix.type == Type::kF32) {
    padded.values = read(all.row<float>(0), padded.values.size());
  } else {
    const std::vector<uint16_t> halves = read(all.row<uint16_t>(0), padded.values.size());
    std::transform(halves.begin(), halves.end(), padded.values.begin(), bf16_to_float);
  }
  Table table(matrix.rows, matrix.columns);
  const int margin = margin_of(matrix.columns);
  for (int row = -1; row <= matrix.rows; ++row) {
    for (int column = -margin; column < matrix.columns; ++column) {
      const float value = padded.at(row + 1, column + margin);
      if (row >= 0 && row < matrix.rows && column >= 0) {
        table.at(row, column) = value;
      } else if (bits_of(value) != kBorder) {
        ADD_FAILURE() << value << " was written at [" << row << ", " << column
                      << "], outside a matrix of " << matrix.rows << " x " << matrix.columns;
        return table;
      }
    }
  }
  return table;
}

void Rig::record(const std::string& label, Table table, Tolerance tolerance) {
  records_.push_back({label, std::move(table), tolerance});
}

void Rig::record(const std::string& label, Matrix matrix, Tolerance tolerance) {
  SCOPED_TRACE(label);
  record(label, read(matrix), tolerance);
}

}  // namespace harken
