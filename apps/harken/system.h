// What Windows leaves to a program, and other systems' shells and terminals do for it.
#pragma once

#include <cstdio>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace harken::app {

// The program proper, which main calls once the standard streams carry plain bytes. The words are
// the arguments in UTF-8.
int run(std::vector<std::string> words);

// Replaces each name with * or ? by its matches, in order. One that matches nothing stays.
std::vector<std::string> expand_wildcards(const std::vector<std::string>& names);

bool is_terminal(std::FILE* stream);

// Writes and flushes UTF-8, whatever a console's code page. False, with errno set, on failure.
bool write_text(std::FILE* stream, std::string_view text);

// Ctrl+C ends the program at once, except that it waits while any of these lives.
class Uninterrupted {
 public:
  Uninterrupted();
  ~Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
};

// While one lives, the first Ctrl+C or SIGTERM calls `stop`, on another thread, and ends nothing.
class GracefulStop {
 public:
  explicit GracefulStop(std::function<void()> stop);
  ~GracefulStop();
  GracefulStop(const GracefulStop&) = delete;
  GracefulStop& operator=(const GracefulStop&) = delete;
};

// For the thread that gets the signal. False if it should end the program.
bool stop_gracefully();

// Lifts what would hold a server back.
void prepare_for_many_clients();

// For the thread that is about to end the program. No new Uninterrupted can begin afterwards.
void await_uninterrupted_work();

}  // namespace harken::app
