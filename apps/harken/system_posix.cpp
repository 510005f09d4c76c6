#include <unistd.h>

#include <algorithm>

#include "harken/system.h"

namespace harken::app {

std::vector<std::string> expand_wildcards(const std::vector<std::string>& names) { return names; }

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

bool write_text(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
         std::fflush(stream) == 0;
}

}  // namespace harken::app

int main(int count, char** arguments) {
  return harken::app::run({arguments + std::min(count, 1), arguments + count});
}
