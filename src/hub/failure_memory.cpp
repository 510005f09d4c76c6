#include "hub/failure_memory.h"

#include <array>
#include <chrono>
#include <utility>

#include "base/checksum.h"
#include "base/file_system.h"

namespace harken {
namespace {

constexpr std::chrono::hours kLifetime{24};

// A note is one of these lines, then the message.
constexpr std::array<std::pair<ErrorCode, std::string_view>, 4> kHeadings = {{
    {ErrorCode::kNetwork, "network\n"},
    {ErrorCode::kHubRefused, "refused\n"},
    {ErrorCode::kFile, "file\n"},
    {ErrorCode::kBadModel, "model\n"},
}};

}  // namespace

FailureMemory::FailureMemory(const Path& folder, std::string_view endpoint)
    : note_(folder / fingerprint(endpoint)) {}

std::optional<Error> FailureMemory::recall() const {
  const auto age = std::chrono::system_clock::now() - file_status(note_).modified;
  // In either direction, since the clock may have been set back.
  if (std::chrono::abs(age) >= kLifetime) {
    return std::nullopt;
  }
  try {
    const MappedFile note(note_);
    for (const auto& [code, heading] : kHeadings) {
      if (note.text().starts_with(heading)) {
        return Error(code, std::string(note.text().substr(heading.size())));
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the download is simply tried again
  }
  return std::nullopt;
}

void FailureMemory::remember(const Error& error) const {
  for (const auto& [code, heading] : kHeadings) {
    if (code != error.code()) continue;
    try {
      make_folders(note_.parent_path());
      AtomicFile note(note_);
      note.write(concat(heading, error.what()));
      note.commit();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it must not hide `error`
    }
  }
}

void forget_failures(const Path& folder) { file_system::remove_all(folder); }

}  // namespace harken
