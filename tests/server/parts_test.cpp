// The server's parsers, without a network. The Python tests beside this drive the whole.
#include "server/api_error.h"
#include "server/deltas.h"
#include "server/form.h"
#include "server/wire_audio.h"
#include "support/testing.h"

namespace harken::server {
namespace {

using testing::ElementsAre;

TEST(Form, ReadsWhatDifferentClientsWrite) {
  const std::string body =
      "a preamble\r\n--a;b\r\n"
      "Content-Type: audio/wav\r\n"
      "content-disposition: form-data; filename=\"x\\\"; name=y\"; NAME=file\r\n\r\n"
      "--a;b\r\n\r\n--a\r\n--a;b\r\n"
      "Content-Disposition: form-data; name=\"list[]\"\r\n\r\n1\r\n--a;b\r\n"
      "Content-Disposition: form-data; name=\"list\"\r\n\r\n\r\n--a;b--";
  const Form form("Multipart/Form-Data; charset=utf-8; boundary=\"a;b\"", body);
  EXPECT_EQ(form.first("file"), "--a;b\r\n\r\n--a");
  EXPECT_THAT(form.all("list"), ElementsAre("1", ""));
  EXPECT_EQ(form.first("y"), std::nullopt);
}

TEST(Form, RefusesEveryCut) {
  const std::string_view body =
      "--e\r\nContent-Disposition: form-data; name=a\r\n\r\nvalue\r\n--e--";
  for (size_t size = 0; size < body.size(); ++size) {
    EXPECT_THROW(Form("multipart/form-data; boundary=e", body.substr(0, size)), ApiError) << size;
  }
}

TEST(WireAudio, DecodesBase64) {
  EXPECT_EQ(decode_base64("Zm9vYmFy"), "foobar");
  EXPECT_EQ(decode_base64("Zm9vYg=="), "foob");
  EXPECT_EQ(decode_base64("+/8"), "\xFB\xFF");
  for (const char* bad : {"Z", "Zm=v", "Zm9v\n", "\xFFm9v"}) EXPECT_FALSE(decode_base64(bad));
}

TEST(WireAudio, ExpandsEachEncoding) {
  const auto expand = [](std::string bytes, Encoding encoding) {
    std::vector<float> samples = take_samples(bytes, encoding);
    for (float& sample : samples) sample *= 32768;
    return samples;
  };
  EXPECT_THAT(expand("\x01\x80\xFF\x7F\x01", Encoding::kPcm16), ElementsAre(-32767, 32767));
  EXPECT_THAT(expand("\xFF\xFE\x80\x01", Encoding::kMuLaw), ElementsAre(0, 8, 32124, -31100));
  EXPECT_THAT(expand("\xD5\x55\xAA\x2A", Encoding::kALaw), ElementsAre(8, -8, 32256, -32256));
}

TEST(Deltas, SendOnlyWhatTwoPartialsAgreeOn) {
  Deltas deltas;
  EXPECT_EQ(deltas.after_partial("The rain will lea"), "");
  EXPECT_EQ(deltas.after_partial("The train will leave the"), "The");
  EXPECT_EQ(deltas.after_partial("The train will leave the station."), " train will leave");
  EXPECT_EQ(deltas.after_final("The train will leave the station soon."), " the station soon.");
  EXPECT_EQ(deltas.after_final("Go."), " Go.");
  EXPECT_EQ(deltas.after_partial("今天OK天气"), "");
  EXPECT_EQ(deltas.after_partial("今天OK天气很"), "今天OK天");
  EXPECT_EQ(deltas.after_final("今天OK天气很好。"), "气很好。");
  EXPECT_EQ(deltas.after_final("Yes"), "Yes");
}

}  // namespace
}  // namespace harken::server
