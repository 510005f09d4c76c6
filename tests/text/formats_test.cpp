// tests/subtitles has other programs read these formats back.
#include "text/formats.h"

#include "support/testing.h"
#include "text/spoken.h"

namespace harken {
namespace {

using testing::HasSubstr;

std::string written(const std::string& text, const char* format) {
  return format_transcript({.duration_seconds = 9, .segments = {{0, 1, text}}}, format);
}

TEST(Formats, WriteOneTranscriptFiveWays) {
  const Transcript transcript = {
      .text = "Say \"好\"",
      .model = "m",
      .device = "d",
      .language = "en",
      .duration_seconds = 4000.50001,
      .segments = {{3661,
                    3662.4,
                    "Say \"好\"",
                    "en",
                    "neutral",
                    "",
                    {{"Say", false, 3661.1, 3661.3, 0.9F}, {"\"好\"", true, 3661.5, 3662, 1}}}}};
  EXPECT_EQ(format_transcript(transcript, "txt"), "Say \"好\"\n");
  EXPECT_EQ(format_transcript(transcript, "json"),
            R"({"text":"Say \"好\"","model":"m","device":"d","language":"en","duration":4000.5,)"
            R"("segments":[{"start":3661.0,"end":3662.4,"text":"Say \"好\"","language":"en",)"
            R"("emotion":"neutral","event":null,"words":[)"
            R"({"word":"Say","start":3661.1,"end":3661.3,"probability":0.9},)"
            R"({"word":"\"好\"","start":3661.5,"end":3662.0,"probability":1.0}]}]})"
            "\n");
  EXPECT_EQ(format_transcript(transcript, "srt"),
            "1\n01:01:01,100 --> 01:01:02,500\nSay \"好\"\n\n");
  EXPECT_EQ(format_transcript(transcript, "vtt"),
            "WEBVTT\n\n01:01:01.100 --> 01:01:02.500\nSay \"好\"\n\n");
  EXPECT_EQ(format_transcript(transcript, "tsv"),
            "start\tend\ttext\n3661000\t3662400\tSay \"好\"\n");
}

TEST(Formats, WriteSilence) {
  EXPECT_EQ(format_transcript({}, "txt"), "");
  EXPECT_EQ(format_transcript({}, "srt"), "");
  EXPECT_EQ(format_transcript({}, "vtt"), "WEBVTT\n\n");
  EXPECT_EQ(format_transcript({}, "tsv"), "start\tend\ttext\n");
  EXPECT_THAT(format_transcript({}, "json"), testing::EndsWith("\"segments\":[]}\n"));
}

TEST(Formats, KeepTextAsText) {
  const std::string text = "=a\t--> <i>\n\nAT&T &lt; {\\an8}";
  EXPECT_THAT(written(text, "vtt"),
              HasSubstr("\n=a --&gt; &lt;i&gt; AT&amp;T &amp;lt; ｛\\\u2060an8｝\n"));
  EXPECT_THAT(written(text, "srt"),
              HasSubstr("\n=a --\u2060> <\u2060i> AT&T &\u2060lt; ｛\\\u2060an8｝\n"));
  EXPECT_THAT(written(text, "tsv"), HasSubstr("\t'=a --> <i> AT&T &lt; {\\an8}\n"));
  EXPECT_THAT(written("\"Hi\" he said", "tsv"), HasSubstr("\t\"\"\"Hi\"\" he said\"\n"));
  EXPECT_THAT(written("a\xFF\n", "json"), HasSubstr("\"a\uFFFD\\n\""));
}

TEST(Formats, AllLabelTheChannels) {
  const Transcript call = {.duration_seconds = 9,
                           .segments = {spoken("Hello?", 0, 1, 1), spoken("Hi.", 2, 1, 2)}};
  EXPECT_EQ(format_transcript(call, "txt"), "[1] Hello?\n[2] Hi.\n");
  EXPECT_EQ(format_transcript(call, "tsv"),
            "start\tend\ttext\tchannel\n0\t1000\tHello?\t1\n2000\t3000\tHi.\t2\n");
  EXPECT_THAT(format_transcript(call, "json"), HasSubstr(R"(}]},{"start":2.0,)"));
  EXPECT_THAT(format_transcript(call, "json"), HasSubstr(R"("channel":2)"));
  EXPECT_THAT(format_transcript(call, "srt"), HasSubstr("\n[2] Hi.\n"));
  EXPECT_THAT(format_transcript(call, "vtt"), HasSubstr("\n[2] Hi.\n"));
}

TEST(Formats, AreListedForAWrongName) {
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [] { check_format("doc"); }),
              HasSubstr("txt, json, srt, vtt or tsv"));
}

}  // namespace
}  // namespace harken
