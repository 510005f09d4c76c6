// How much work the service takes on.
#pragma once

namespace harken::server {

struct Limits {
  int upload_mb = 256;      // of one request; all together may hold four times as much
  int audio_minutes = 240;  // of one file, or of live audio that awaits a commit
  int requests = 256;       // files being uploaded or transcribed
  int streams = 512;        // Realtime sessions
};

}  // namespace harken::server
