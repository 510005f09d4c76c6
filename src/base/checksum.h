// Checksums, in lower-case hexadecimal.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace harken {

enum class ChecksumKind {
  kSha256,   // of a large file
  kGitBlob,  // of a file kept in git: the SHA-1 of its length and bytes
};

// `on_piece` is called with each megabyte that has been read, and may throw to stop.
std::string checksum(ChecksumKind kind, std::span<const std::byte> bytes,
                     const std::function<void(std::span<const std::byte>)>& on_piece = {});

// Sixteen digits that stand for `text` in a file's name.
std::string fingerprint(std::string_view text);

}  // namespace harken
