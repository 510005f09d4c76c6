// libFuzzer's entry points.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <random>

#include "fuzz/fuzzer.h"

namespace harken::fuzz {

Path scratch(std::string_view name) { return absolute_path(path_from_utf8(name)); }

void save(const Path& path, std::initializer_list<std::string_view> parts) {
  const File file = open_file(path, "wb");
  for (const std::string_view part : parts) write_bytes(file, std::as_bytes(std::span(part)), path);
}

std::string contents(const Path& path) { return std::string(MappedFile(path).text()); }

void require(bool holds, std::string_view complaint) {
  if (holds) return;
  std::cerr << "Finding: " << complaint << '\n';
  std::abort();
}

void check_refusal(const Error& error, std::initializer_list<ErrorCode> codes) {
  const std::string_view message = error.what();
  const auto is_control = [](unsigned char c) { return c < ' '; };
  require(std::ranges::count(codes, error.code()) > 0 && message.size() < 1000 &&
              std::ranges::none_of(message, is_control),
          message);
}

}  // namespace harken::fuzz

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

// Writes the seeds into the folder seeds/.
int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  using namespace harken;
  make_folders(fuzz::scratch("seeds"));
  int index = 0;
  for (const std::string& seed : fuzz::prepare()) {
    const Path path = fuzz::scratch(concat("seeds/", index++));
    fuzz::save(path, {seed});
    fuzz::require(fuzz::parse(seed), in_quotes(path) + " was refused");
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  harken::fuzz::parse({reinterpret_cast<const char*>(data), size});
  return 0;
}

// Changes of bytes seldom leave JSON valid, so a third of the mutations replace a whole number.
size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  constexpr std::string_view kValues[] = {"0",
                                          "1",
                                          "2",
                                          "8",
                                          "64",
                                          "128",
                                          "1500",
                                          "1048575",
                                          "-1",
                                          "0.5",
                                          "1e300",
                                          "2147483647",
                                          "-2147483648",
                                          "4294967424",
                                          "9007199254740991",
                                          "18446744073709551615",
                                          "null",
                                          "true",
                                          "\"\"",
                                          "[]",
                                          "{}"};
  constexpr const char* kDigits = "0123456789";
  std::mt19937 random(seed);
  std::string text(data, data + size);
  const size_t digit = text.find_first_of(kDigits, random() % (size + 1));
  if (digit == std::string::npos || random() % 3 != 0) return LLVMFuzzerMutate(data, size, most);
  const size_t first = text.find_last_not_of(kDigits, digit) + 1;
  text.replace(first, text.find_first_not_of(kDigits, digit) - first,
               kValues[random() % std::size(kValues)]);
  return text.copy(reinterpret_cast<char*>(data), most);
}

}  // extern "C"
