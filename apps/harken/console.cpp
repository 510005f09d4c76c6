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

// "0:07", "1:02:03"
std::string describe_time(double seconds) {
  const auto whole = static_cast<int>(std::min(seconds, 1e9));
  std::array<char, 32> text = {};
  if (whole >= 3600) {
    std::snprintf(text.data(), text.size(), "%d:%02d:%02d", whole / 3600, whole / 60 % 60,
                  whole % 60);
  } else {
    std::snprintf(text.data(), text.size(), "%d:%02d", whole / 60, whole % 60);
  }
  return text.data();
}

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

void Console::print(std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (is_terminal(stdout)) clear_bar();
  app::print(text);
}

void Console::inform(std::string_view message) {
  if (quiet_) return;
  const std::lock_guard lock(mutex_);
  clear_bar();
  write_error("harken: " + std::string(message) + "\n");
}

void Console::complain(std::string_view kind, std::string_view message) {
  const std::lock_guard lock(mutex_);
  clear_bar();
  write_error("harken: " + std::string(kind) + ": " + std::string(message) + "\n");
}

void Console::clear_bar() {
  const std::lock_guard lock(mutex_);
  if (bar_width_ > 0) write_error("\r" + std::string(bar_width_, ' ') + "\r");
  bar_width_ = 0;
}

void Console::on_log(void* console, int32_t level, const char* message) {
  auto& self = *static_cast<Console*>(console);
  level == HARKEN_LOG_INFO ? self.inform(message) : self.complain("warning", message);
}

int32_t Console::on_progress(void* console, const harken_progress* progress) {
  if (progress->activity != HARKEN_DOWNLOADING || progress->total <= 0) return 0;
  static_cast<Console*>(console)->draw_bar(
      progress->subject, progress->done, progress->done / progress->total,
      [](double bytes, double rate) {
        return describe_bytes(bytes) + ", " + describe_bytes(rate) + "/s";
      });
  return 0;
}

void Console::show_transcribing(double audio_seconds, std::optional<double> share) {
  draw_bar("", audio_seconds, share, [](double seconds, double rate) {
    std::array<char, 32> speed = {};
    std::snprintf(speed.data(), speed.size(), rate < 10 ? "%.1f" : "%.0f", rate);
    return describe_time(seconds) +
           (rate > 0 ? std::string(" at ") + speed.data() + "x real time" : "");
  });
}

void Console::show_partial(std::string_view text) {
  constexpr size_t kColumns = 76;  // a line that wraps could not be erased
  if (!is_interactive()) return;
  size_t first = text.size();
  size_t width = 0;
  while (first > 0 && width < kColumns) {
    while (first > 1 && (text[first - 1] & 0xC0) == 0x80) --first;
    width += static_cast<unsigned char>(text[--first]) >= 0xE3 ? 2 : 1;  // CJK is twice as wide
  }
  const std::lock_guard lock(mutex_);
  clear_bar();
  write_error(std::string(text.substr(first)));
  bar_width_ = width;
}

void Console::draw_bar(std::string_view subject, double amount, std::optional<double> share,
                       std::string (*describe)(double amount, double per_second)) {
  using namespace std::chrono_literals;
  if (!is_interactive()) return;
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (subject_ != subject) {
    subject_ = subject;
    amount_at_start_ = amount;
    share_at_start_ = share.value_or(0);
    start_ = now;
    next_draw_ = now + 300ms;  // short work needs no bar
  }
  if (share >= 1) return clear_bar();
  if (now < next_draw_) return;
  next_draw_ = now + 100ms;

  const double elapsed = std::chrono::duration<double>(now - start_).count();
  std::string line = describe(amount, std::max(amount - amount_at_start_, 0.0) / elapsed);
  if (share) {
    constexpr int kCells = 24;
    const auto filled = static_cast<size_t>(std::max(*share, 0.0) * kCells);
    line = "[" + std::string(filled, '#') + std::string(kCells - filled, '-') + "] " +
           std::to_string(static_cast<int>(100 * *share)) + "%, " + line;
  }
  if (share > share_at_start_) {
    line += ", " + describe_time(elapsed * (1 - *share) / (*share - share_at_start_)) + " left";
  }
  line.resize(std::max(line.size(), bar_width_), ' ');
  bar_width_ = line.size();
  write_error("\r" + line);
}

}  // namespace harken::app
