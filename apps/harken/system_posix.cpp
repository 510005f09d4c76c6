#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "harken/system.h"

namespace harken::app {
namespace {

// Every later thread inherits the mask, so these signals reach only the one that waits for them.
void take_over_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);  // as it is under nohup
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int signal = 0;
    do {
      sigwait(&signals, &signal);
    } while (stop_gracefully());
    await_uninterrupted_work();
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(signal);
    std::_Exit(128 + signal);  // a container's first process is immune to the line above
  }).detach();
}

}  // namespace

std::vector<std::string> expand_wildcards(const std::vector<std::string>& names) { return names; }

void prepare_for_many_clients() {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  std::signal(SIGPIPE, SIG_IGN);  // or the end of whatever reads the log would end the server
}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

bool write_text(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
         std::fflush(stream) == 0;
}

}  // namespace harken::app

int main(int count, char** arguments) {
  harken::app::take_over_signals();
  return harken::app::run({arguments + std::min(count, 1), arguments + count});
}
