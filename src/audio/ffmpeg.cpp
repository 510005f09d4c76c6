#include "audio/ffmpeg.h"

#include <array>
#include <mutex>

namespace harken {
namespace {

struct LogState {
  std::mutex mutex;
  int quiet_scopes = 0;
  int host_level = 0;
};

LogState& log_state() {
  static LogState state;
  return state;
}

}  // namespace

std::string ffmpeg_error_text(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  return av_make_error_string(text.data(), text.size(), status);
}

int check_ffmpeg(int status) {
  if (status < 0) fail(ErrorCode::kOutOfMemory, "cannot read audio: ", ffmpeg_error_text(status));
  return status;
}

QuietFfmpeg::QuietFfmpeg() {
  LogState& state = log_state();
  const std::lock_guard lock(state.mutex);
  if (state.quiet_scopes++ > 0) return;
  state.host_level = av_log_get_level();
  av_log_set_level(AV_LOG_QUIET);
}

QuietFfmpeg::~QuietFfmpeg() {
  LogState& state = log_state();
  const std::lock_guard lock(state.mutex);
  if (--state.quiet_scopes == 0) av_log_set_level(state.host_level);
}

}  // namespace harken
