// The last failed download of one model, kept for a day, so that a run which can do without that
// model does not wait for the same failure again.
#pragma once

#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/files.h"

namespace harken {

// It only saves time, so a disk that cannot keep it is no error.
class FailureMemory {
 public:
  // `folder` is the model's own, and holds a note for each endpoint.
  FailureMemory(const Path& folder, std::string_view endpoint);

  std::optional<Error> recall() const;
  // Ignores what is no failure of the download, such as cancelling.
  void remember(const Error& error) const;

 private:
  Path note_;
};

void forget_failures(const Path& folder);

}  // namespace harken
