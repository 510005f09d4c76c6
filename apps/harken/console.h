// Results go to standard output, and all else to standard error.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "harken.h"

namespace harken::app {

// Throws if the text cannot be written, as on a full disk.
void print(std::string_view text);

// "151 MB", "1.6 GB"
std::string describe_bytes(double bytes);

class Console {
 public:
  // A quiet console shows only warnings and errors.
  explicit Console(bool quiet);
  ~Console() { clear_bar(); }

  void inform(std::string_view message);
  void complain(std::string_view kind, std::string_view message);
  void clear_bar();

  // For the library, with a Console as the user data.
  static void on_log(void* console, int32_t level, const char* message);
  static int32_t on_progress(void* console, const harken_progress* progress);

 private:
  using Clock = std::chrono::steady_clock;

  void draw_bar(const harken_progress& progress);

  bool quiet_;
  bool on_terminal_;
  size_t bar_width_ = 0;  // of what is on the screen
  std::string subject_;
  double done_at_start_ = 0;
  Clock::time_point start_;
  Clock::time_point next_draw_;
};

}  // namespace harken::app
