#include "base/checksum.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <new>

#include "base/error.h"

extern "C" {
#include <libavutil/mem.h>
#include <libavutil/sha.h>
}

namespace harken {

std::string checksum(ChecksumKind kind, std::span<const std::byte> bytes,
                     const std::function<void(std::span<const std::byte>)>& on_piece) {
  const std::unique_ptr<AVSHA, decltype(&av_free)> sha(av_sha_alloc(), av_free);
  if (!sha) throw std::bad_alloc();
  const int bits = kind == ChecksumKind::kSha256 ? 256 : 160;
  av_sha_init(sha.get(), bits);
  const auto add = [&](const void* data, size_t size) {
    av_sha_update(sha.get(), static_cast<const uint8_t*>(data), size);
  };

  if (kind == ChecksumKind::kGitBlob) {
    const std::string header = concat("blob ", bytes.size(), '\0');
    add(header.data(), header.size());
  }
  while (!bytes.empty()) {
    const auto piece = bytes.first(std::min(bytes.size(), size_t{1} << 20));
    add(piece.data(), piece.size());
    if (on_piece) on_piece(piece);
    bytes = bytes.subspan(piece.size());
  }

  std::array<uint8_t, 32> digest{};
  av_sha_final(sha.get(), digest.data());
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : std::span(digest).first(bits / 8)) {
    text += {kDigits[byte >> 4], kDigits[byte & 15]};
  }
  return text;
}

std::string fingerprint(std::string_view text) {
  return checksum(ChecksumKind::kSha256, std::as_bytes(std::span(text))).substr(0, 16);
}

}  // namespace harken
