#include "audio/container_bytes.h"

#include <algorithm>
#include <array>
#include <bit>

namespace harken {
namespace {

uint64_t big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

uint64_t little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = bytes.size(); i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[i]);
  return value;
}

// An MP4 file is a row of boxes, each opening with its size and its type. "moov" is the index.
constexpr size_t kBoxHeaderBytes = 8;

bool is_mp4(std::string_view head) {
  constexpr std::array kFirstBoxes = {"ftyp", "mdat", "wide", "free", "skip"};
  return head.size() >= kBoxHeaderBytes && std::ranges::count(kFirstBoxes, head.substr(4, 4)) > 0;
}

bool mp4_index_comes_first(std::string_view head) {
  while (head.size() >= kBoxHeaderBytes && head.substr(4, 4) != "mdat") {
    if (head.substr(4, 4) == "moov") return true;
    const uint64_t size = big_endian(head.substr(0, 4));
    if (size < kBoxHeaderBytes || size > head.size()) break;
    head.remove_prefix(size);
  }
  return false;
}

// Writers leave 0, or about the largest signed or unsigned size.
bool is_placeholder(uint64_t size) {
  const auto is_near = [size](uint64_t limit) {
    return size >= limit - 0x10000 && size <= limit + 0x10000;
  };
  return size == 0 || is_near(1ULL << 31) || is_near(1ULL << 32) || size >= 1ULL << 62;
}

// The size of the segment that holds all else, a number whose leading zeros give its own length.
uint64_t matroska_size(std::string_view head) {
  const size_t start = head.find("\x18\x53\x80\x67");
  if (start == std::string_view::npos || start + 12 > head.size()) return 0;
  const int length = std::countl_zero(static_cast<uint8_t>(head[start + 4] | 1)) + 1;
  const uint64_t unknown = (1ULL << 7 * length) - 1;
  const uint64_t size = big_endian(head.substr(start + 4, length)) & unknown;
  return size == unknown ? 0 : start + 4 + length + size;
}

// Of the whole file; 0 if the header does not say.
uint64_t claimed_size(std::string_view head) {
  if (head.size() < 24) return 0;
  if (head.starts_with("\x1A\x45\xDF\xA3")) return matroska_size(head);
  if (head.starts_with("riff")) return little_endian(head.substr(16, 8));  // Wave64
  return head.substr(8, 4) == "AVI " ? little_endian(head.substr(4, 4)) : 0;
}

bool ends_inside_ogg_page(std::string_view tail) {
  constexpr size_t kHeaderBytes = 27;  // the last of them counts the segments, whose sizes follow
  const size_t start = tail.rfind("OggS");
  if (start == std::string_view::npos) return false;
  const std::string_view page = tail.substr(start);
  if (page.size() < kHeaderBytes) return true;
  const size_t segments = static_cast<uint8_t>(page[kHeaderBytes - 1]);
  size_t size = kHeaderBytes + segments;
  for (const char segment : page.substr(kHeaderBytes, segments)) {
    size += static_cast<uint8_t>(segment);
  }
  return page.size() < size;
}

}  // namespace

bool needs_seeking(std::string_view head) {
  constexpr std::array kMagics = {"caff", "wvpk", "MAC ", "TTA1"};
  return std::ranges::count(kMagics, head.substr(0, 4)) > 0 ||
         (is_mp4(head) && !mp4_index_comes_first(head));
}

WavExtent read_wav_extent(std::string_view head, int64_t data_start) {
  constexpr int64_t kShortestHeader = 36;
  const bool is_rf64 = head.starts_with("RF64") || head.starts_with("BW64");
  if (!is_rf64 && !head.starts_with("RIFF")) return {.bytes_follow = true};
  if (data_start < kShortestHeader || data_start > std::ssize(head)) return {.bytes_follow = true};

  // RF64 keeps both sizes in its first chunk.
  const uint64_t riff_size = little_endian(is_rf64 ? head.substr(20, 8) : head.substr(4, 4));
  const uint64_t size =
      little_endian(is_rf64 ? head.substr(28, 8) : head.substr(data_start - 4, 4));
  if (is_placeholder(size)) return {};
  const int64_t data_end = data_start + static_cast<int64_t>(size);
  // The RIFF size leaves out the file's first 8 bytes, and a chunk's header takes as many.
  const bool chunks_follow = riff_size >= static_cast<uint64_t>(data_end);
  return {.data_end = data_end, .bytes_follow = chunks_follow || size % 2 != 0};
}

void hide_riff_tags(std::string_view head, std::string& tail, size_t fresh) {
  constexpr std::array kMagics = {"RIFF", "RIFX", "RF64", "BW64"};
  if (std::ranges::count(kMagics, head.substr(0, 4)) == 0) return;
  // "LIST", its length, "INFO". Only the last letter is sure to be fresh.
  constexpr size_t kLast = 11;
  const size_t first = tail.size() - std::min(tail.size(), fresh + kLast);
  for (size_t at = tail.find("LIST", first); at != std::string::npos && at + kLast < tail.size();
       at = tail.find("LIST", at + 1)) {
    if (tail.compare(at + 8, 4, "INFO") == 0) tail[at + kLast] = '_';
  }
}

int64_t mp3_tag_bytes(std::string_view bytes) {
  constexpr int64_t kId3v1Bytes = 128;
  constexpr int64_t kId3HeaderBytes = 10;
  constexpr int64_t kApeHeaderBytes = 32;
  if (bytes.starts_with("TAG")) return kId3v1Bytes;
  if (bytes.starts_with("APETAGEX") && bytes.size() >= kApeHeaderBytes) {
    const bool is_footer = (bytes[23] & 0x20) == 0;
    return kApeHeaderBytes +
           (is_footer ? 0 : static_cast<int64_t>(little_endian(bytes.substr(12, 4))));
  }
  if (!bytes.starts_with("ID3") || bytes.size() < kId3HeaderBytes) return 0;
  int64_t size = 0;
  for (const char seven_bits : bytes.substr(6, 4)) {
    if ((seven_bits & 0x80) != 0) return 0;
    size = size << 7 | seven_bits;
  }
  const bool has_footer = (bytes[5] & 0x10) != 0;
  return size + kId3HeaderBytes * (has_footer ? 2 : 1);
}

bool ends_early(std::string_view head, std::string_view tail, int64_t size) {
  if (head.starts_with("OggS")) return ends_inside_ogg_page(tail);
  constexpr size_t kTransportPacketBytes = 188;  // each starts with 'G'
  if (head.size() > kTransportPacketBytes && head[0] == 'G' && head[kTransportPacketBytes] == 'G') {
    return size % kTransportPacketBytes != 0;
  }
  const uint64_t claimed = claimed_size(head);
  return !is_placeholder(claimed) && static_cast<uint64_t>(size) + 1 < claimed;  // 1 for padding
}

}  // namespace harken
