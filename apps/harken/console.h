// Results go to standard output, and all else to standard error.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "harken.h"

namespace harken::app {

// Throws if the text cannot be written, as on a full disk.
void print(std::string_view text);

// "151 MB", "1.6 GB"
std::string describe_bytes(double bytes);

// Threads may share it.
class Console {
 public:
  // A quiet console shows only warnings and errors.
  explicit Console(bool quiet);
  ~Console() { clear_bar(); }

  // As print(), but clear of the bar.
  void print(std::string_view text);
  void inform(std::string_view message);
  void complain(std::string_view kind, std::string_view message);

  // `share` is how much of all the work is done, if that is known.
  void show_transcribing(double audio_seconds, std::optional<double> share);
  // The end of a text that will be revised, in the bar's place.
  void show_partial(std::string_view text);
  void clear_bar();
  // Whether it shows either.
  bool is_interactive() const { return !quiet_ && on_terminal_; }

  // For the library, with a Console as the user data. The second shows downloads.
  static void on_log(void* console, int32_t level, const char* message);
  static int32_t on_progress(void* console, const harken_progress* progress);

 private:
  using Clock = std::chrono::steady_clock;

  // `describe` words the amount that is done, and how fast that grows.
  void draw_bar(std::string_view subject, double amount, std::optional<double> share,
                std::string (*describe)(double amount, double per_second));

  const bool quiet_;
  const bool on_terminal_;
  std::recursive_mutex mutex_;  // for the streams, and all below
  size_t bar_width_ = 0;        // of what is on the screen
  std::optional<std::string> subject_;
  double amount_at_start_ = 0;
  double share_at_start_ = 0;
  Clock::time_point start_;
  Clock::time_point next_draw_;
};

}  // namespace harken::app
