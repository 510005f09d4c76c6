#include "harken/console.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <system_error>

#include "harken/system.h"

namespace harken::app {
namespace {

void write_error(const std::string& text) { write_text(stderr, text); }

}  // namespace

void print(std::string_view text) {
  if (!write_text(stdout, text)) {
    const int cause = errno;
    throw std::runtime_error(
        "cannot write the result to standard output: " + std::generic_category().message(cause) +
        (cause == ENOSPC ? ". Free some space on that disk and try again." : ""));
  }
}

std::string describe_bytes(double bytes) {
  std::array<char, 32> text = {};
  if (bytes >= 1e9) {
    std::snprintf(text.data(), text.size(), "%.1f GB", bytes / 1e9);
  } else {
    std::snprintf(text.data(), text.size(), bytes >= 1e7 ? "%.0f MB" : "%.1f MB", bytes / 1e6);
  }
  return text.data();
}

Console::Console(bool quiet) : quiet_(quiet), on_terminal_(is_terminal(stderr)) {}

void Console::inform(std::string_view message) {
  if (quiet_) return;
  clear_bar();
  write_error("harken: " + std::string(message) + "\n");
}

void Console::complain(std::string_view kind, std::string_view message) {
  clear_bar();
  write_error("harken: " + std::string(kind) + ": " + std::string(message) + "\n");
}

void Console::clear_bar() {
  if (bar_width_ > 0) write_error("\r" + std::string(bar_width_, ' ') + "\r");
  bar_width_ = 0;
}

void Console::on_log(void* console, int32_t level, const char* message) {
  auto& self = *static_cast<Console*>(console);
  level == HARKEN_LOG_INFO ? self.inform(message) : self.complain("warning", message);
}

int32_t Console::on_progress(void* console, const harken_progress* progress) {
  auto& self = *static_cast<Console*>(console);
  if (self.on_terminal_ && !self.quiet_ && progress->total > 0) self.draw_bar(*progress);
  return 0;
}

void Console::draw_bar(const harken_progress& progress) {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (subject_ != progress.subject) {
    subject_ = progress.subject;
    done_at_start_ = progress.done;
    start_ = now;
    next_draw_ = now + 300ms;  // short work needs no bar
  }
  if (progress.done >= progress.total) return clear_bar();
  if (now < next_draw_) return;
  next_draw_ = now + 100ms;

  constexpr int kCells = 30;
  const double fraction = progress.done / progress.total;
  const double rate =
      (progress.done - done_at_start_) / std::chrono::duration<double>(now - start_).count();
  const auto filled = static_cast<size_t>(fraction * kCells);
  std::string line = "[" + std::string(filled, '#') + std::string(kCells - filled, '-') + "] " +
                     std::to_string(static_cast<int>(100 * fraction)) + "%";
  if (progress.activity == HARKEN_DOWNLOADING) {
    line += " of " + describe_bytes(progress.total) + ", " + describe_bytes(rate) + "/s";
  }
  if (rate > 0) {
    line += ", " + std::to_string(static_cast<int64_t>((progress.total - progress.done) / rate)) +
            " s left";
  }
  line.resize(std::max(line.size(), bar_width_), ' ');
  bar_width_ = line.size();
  write_error("\r" + line);
}

}  // namespace harken::app
