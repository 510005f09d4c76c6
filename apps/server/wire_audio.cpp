#include "server/wire_audio.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace harken::server {
namespace {

constexpr uint8_t kNoDigit = 0x80;

constexpr std::array<uint8_t, 256> kDigits = [] {
  constexpr std::string_view kAlphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::array<uint8_t, 256> digits = {};
  digits.fill(kNoDigit);
  for (uint8_t i = 0; i < 64; ++i) digits[kAlphabet[i]] = i;
  return digits;
}();

// These two are ITU-T G.711's, at the scale of 16 bits.
int expand_mu_law(uint8_t byte) {
  const int code = 0xFF - byte;
  const int size = ((((code & 15) << 3) + 132) << (code >> 4 & 7)) - 132;
  return code >= 128 ? -size : size;
}

int expand_a_law(uint8_t byte) {
  const int code = byte ^ 0x55;
  const int segment = code >> 4 & 7;
  const int step = ((code & 15) << 4) + 8;
  const int size = segment == 0 ? step : (step + 256) << (segment - 1);
  return code >= 128 ? size : -size;
}

}  // namespace

std::optional<std::string> decode_base64(std::string_view text) {
  for (int i = 0; i < 2 && text.ends_with('='); ++i) text.remove_suffix(1);
  std::string bytes(text.size() * 3 / 4, '\0');
  char* out = bytes.data();
  uint32_t bits = 0;
  int count = 0;
  uint8_t seen = 0;
  for (const char c : text) {
    const uint8_t digit = kDigits[static_cast<uint8_t>(c)];
    seen |= digit;
    bits = bits << 6 | digit;
    if ((count += 6) >= 8) *out++ = static_cast<char>(bits >> (count -= 8));
  }
  if ((seen & kNoDigit) != 0 || text.size() % 4 == 1) return std::nullopt;
  return bytes;
}

std::vector<float> take_samples(std::string& bytes, Encoding encoding) {
  const size_t width = encoding == Encoding::kPcm16 ? 2 : 1;
  const auto* in = reinterpret_cast<const uint8_t*>(bytes.data());
  std::vector<float> samples(bytes.size() / width);
  for (size_t i = 0; i < samples.size(); ++i) {
    const int value = encoding == Encoding::kPcm16
                          ? static_cast<int16_t>(in[2 * i] | in[2 * i + 1] << 8)
                      : encoding == Encoding::kMuLaw ? expand_mu_law(in[i])
                                                     : expand_a_law(in[i]);
    samples[i] = static_cast<float>(value) / 32768;
  }
  bytes = bytes.substr(samples.size() * width);
  return samples;
}

}  // namespace harken::server
