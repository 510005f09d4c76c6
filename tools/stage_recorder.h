// Keeps what a runner's tap shows.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/runner.h"

namespace harken {

struct RecordedStage {
  int columns = 0;
  std::vector<float> values;  // a stage that is shown again gains rows
};
using RecordedStages = std::map<std::string, RecordedStage>;

// Runs one task alone. A back end that rounds sizes up leaves rows of padding at the end.
inline RecordedStages record_stages(Ops& ops, const Model& model, Task& task) {
  RecordedStages stages;
  const auto record = [&](std::string_view name, Matrix matrix) {
    RecordedStage& stage = stages[std::string(name)];
    stage.columns = matrix.columns;
    std::vector<float> all(static_cast<size_t>(matrix.rows - 1) * matrix.stride + matrix.columns);
    ops.download(std::as_writable_bytes(std::span(all)), matrix.data);
    for (size_t first = 0; first < all.size(); first += matrix.stride) {
      stage.values.insert(stage.values.end(), &all[first], &all[first] + matrix.columns);
    }
  };
  run_alone(*model.make_runner({.tap = record}), task);
  return stages;
}

}  // namespace harken
