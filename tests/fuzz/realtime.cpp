// A Realtime session, with an event on each line.
#include "server/realtime.h"

#include <atomic>

#include "fuzz/served.h"

namespace harken::fuzz {
namespace {

struct Client final : server::WebSocket {
  void send(std::string text) override {
    if (text.find(R"("type":"error")") != std::string::npos) ++errors;
  }
  void close(uint16_t /*code*/, std::string /*reason*/) override { ++closings; }
  bool is_congested() const override { return false; }

  std::atomic<int> errors = 0;
  std::atomic<int> closings = 0;
};

}  // namespace

std::vector<std::string> prepare() {
  const std::string sound =
      R"({"type":"input_audio_buffer.append","event_id":"e1","audio":"AAECAwQFBg=="})"
      "\n";
  const std::string commit = R"({"type":"input_audio_buffer.commit"})";
  return {concat(R"({"type":"session.update","session":{"type":"transcription","audio":{"input":{)",
                 R"("format":{"type":"audio/pcm","rate":16000},"transcription":{"language":"en",)",
                 R"("prompt":"Hi","keywords":["Harken:2"],"itn":true,"script":"simplified"},)",
                 R"("turn_detection":{"silence_duration_ms":500}}}}})", "\n", sound, commit),
          concat(sound, R"({"type":"transcription_session.update","session":{)",
                 R"("input_audio_format":"g711_ulaw","turn_detection":null,)",
                 R"("input_audio_transcription":{"languages":["zh"],"hotwords":"攻势"}}})", "\n",
                 sound, commit, "\n", sound, R"({"type":"input_audio_buffer.clear"})")};
}

bool parse(std::string_view input) {
  const auto client = std::make_shared<Client>();
  {
    server::Workers workers;
    const auto session = server::start_realtime(served(), workers, {}, client);
    for (size_t first = 0; first < input.size();) {
      const std::string_view line = input.substr(first, input.find('\n', first) - first);
      session->on_message(line);
      first += line.size() + 1;
    }
    session->on_shutdown();
  }
  require(client->closings == 1, "the session was not closed once");
  return client->errors == 0;
}

}  // namespace harken::fuzz
