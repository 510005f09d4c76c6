// A Content-Type on one line, and then a multipart form, through to the answer.
#include "server/form.h"

#include "fuzz/served.h"
#include "server/transcription.h"

namespace harken::fuzz {
namespace {

struct Client final : server::Exchange {
  void respond(server::Response /*response*/) override { ++endings; }
  void begin_stream(server::Response /*response*/) override {}
  void stream(std::string /*part*/, bool is_last) override { endings += is_last ? 1 : 0; }
  bool is_abandoned() const override { return false; }

  int endings = 0;
};

std::string part(std::string_view boundary, std::string_view name, std::string_view value) {
  return concat("--", boundary, "\r\nContent-Disposition: form-data; name=\"", name, "\"\r\n\r\n",
                value, "\r\n");
}

// A WAV file of two samples.
constexpr char kSound[] =
    "RIFF\x28\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x80\x3E\0\0\0\x7D\0\0\2\0\x10\0data\4\0\0\0\1\0\1\0";

}  // namespace

std::vector<std::string> prepare() {
  const auto form = [](std::initializer_list<std::pair<const char*, const char*>> fields) {
    std::string text = "multipart/form-data; charset=utf-8; boundary=\"e\"\n";
    for (const auto& [name, value] : fields) text += part("e", name, value);
    return text + "--e--\r\n";
  };
  return {
      form({{"language", "en"}, {"prompt", "Hi"}, {"itn", "false"}, {"response_format", "srt"}}),
      form({{"response_format", "verbose_json"},
            {"timestamp_granularities[]", "word"},
            {"include[]", "subtitles"},
            {"include[]", "tags"}}),
      form({{"stream", "true"},
            {"languages[]", "zh"},
            {"script", "traditional"},
            {"hotwords", "攻势:2,New York"},
            {"keywords[]", "Harken"}})};
}

bool parse(std::string_view input) {
  const std::string_view type = input.substr(0, input.find('\n'));
  const std::string_view body = input.substr(std::min(type.size() + 1, input.size()));
  server::Request request = {.headers = {{"content-type", std::string(type)}}};
  try {
    const server::Form unchanged(type, body);
    // The first file is the one that counts, so no input reaches FFmpeg's parsers.
    const std::string_view sound(kSound, sizeof kSound - 1);
    request.body = part(server::form_boundary(type), "file", sound).append(body);
    if (server::Form(type, request.body).first("file") != sound) return false;
  } catch (const server::ApiError& error) {
    require(error.status == 400, error.message);
    return false;
  }
  Client client;
  const int status = server::transcribe_upload(served(), std::move(request), false, {}, client);
  require(client.endings == 1, "the request was not answered once");
  return status == 200;
}

}  // namespace harken::fuzz
