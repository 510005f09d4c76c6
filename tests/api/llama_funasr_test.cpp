// The stand-ins for FunASR's programs, and the parts of the API that they rest on.
#include <regex>

#include "api/program.h"

namespace harken {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

bool matches(const std::string& text, const std::string& pattern) {
  return std::regex_match(text, std::regex(pattern));
}

class LlamaFunAsr : public Program {
 protected:
  LlamaFunAsr() { seed::write_paraformer("paraformer.gguf", kSmallSenseVoice); }

  static Finished front(const std::string& name, const std::string& arguments) {
    const Path program = HARKEN_PROGRAM;
    const Path file = "llama-funasr-" + name + program.extension().string();
    return run(arguments, (program.parent_path() / file).string().c_str());
  }
  static std::string output(const std::string& name, const std::string& arguments) {
    const Finished finished = front(name, arguments);
    EXPECT_EQ(finished.code, 0) << finished.err;
    return finished.out;
  }
  static std::string refusal(const std::string& name, const std::string& arguments) {
    const Finished finished = front(name, arguments);
    EXPECT_EQ(finished.code, 1) << arguments;
    EXPECT_EQ(finished.out, "") << arguments;
    return finished.err;
  }
  static void write_features(const Path& path, int32_t rows, std::span<const float> values) {
    const std::array<int32_t, 2> shape = {rows, HARKEN_FEATURE_WIDTH};
    AtomicFile file(path);
    file.write(std::as_bytes(std::span(shape)));
    file.write(std::as_bytes(values));
    file.commit();
  }
};

TEST_F(LlamaFunAsr, PrintTheTextAndOneSummaryLine) {
  for (const auto& [name, file] :
       {std::pair("sensevoice", "seeded.gguf"), {"paraformer", "paraformer.gguf"}}) {
    const std::string text(Model(file, options()).transcribe(Audio::samples(sound)).text());
    ASSERT_NE(text, "");
    const std::string arguments = concat("-m absent.gguf -a talk.wav --backend cpu -m ", file);
    const Finished finished = front(name, arguments);
    EXPECT_EQ(finished.code, 0);
    EXPECT_EQ(finished.out, text + "\n");
    EXPECT_TRUE(matches(finished.err, concat("\\[", name, "\\] done \\d+\\.\\d\\ds\n")))
        << finished.err;
    EXPECT_EQ(output(name, "--srt " + arguments),
              "1\n00:00:00,000 --> 00:00:04,000\n" + text + "\n\n");
    EXPECT_TRUE(matches(output(name, "--ids " + arguments), "(\\d+ ){5,}\n"));
  }
}

TEST_F(LlamaFunAsr, LongAudioIsOneCueAndTheShortestIsNone) {
  write_file("long.wav", wave_bytes(babble(130.5, 2)));
  write_file("short.wav", wave_bytes(std::span(sound).first(399)));
  for (const std::string name : {"sensevoice", "paraformer"}) {
    const std::string model = name == "sensevoice" ? "-m seeded.gguf " : "-m paraformer.gguf ";
    const std::string cue = output(name, model + "-a long.wav --srt");
    EXPECT_THAT(cue, StartsWith("1\n00:00:00,000 --> 00:02:10,500\n"));
    EXPECT_EQ(std::ranges::count(cue, '\n'), 4);
    EXPECT_EQ(output(name, model + "-a short.wav"), "\n");
    EXPECT_EQ(output(name, model + "-a short.wav --srt"), "");
  }
}

TEST_F(LlamaFunAsr, AFileWithNoVocabularyGivesIds) {
  seed::SanmRecipe early = kSmallSenseVoice;
  early.is_early_export = true;
  seed::write_paraformer("early.gguf", early);
  EXPECT_EQ(output("paraformer", "-m early.gguf -a talk.wav"),
            output("paraformer", "-m paraformer.gguf -a talk.wav --ids"));
  EXPECT_THAT(complaint("-m early.gguf --vad none talk.wav"), HasSubstr("no vocabulary"));

  // Its own queries ask for no punctuation.
  seed::write_sensevoice("early.gguf", early);
  const Result plain = Model("seeded.gguf", options())
                           .transcribe(Audio::samples(sound), {.no_itn = 1, .list_tokens = 1});
  std::string ids;
  for (const harken_token& token : plain.tokens()) ids += concat(token.id, " ");
  EXPECT_EQ(output("sensevoice", "-m early.gguf -a talk.wav"), ids + "\n");
}

TEST_F(LlamaFunAsr, FeaturesOfAnyLengthAreOneCue) {
  const Samples features = scaled(babble(45, 3), 40);
  write_features("f.bin", 1234, std::span(features).first(1234 * HARKEN_FEATURE_WIDTH));
  EXPECT_THAT(output("sensevoice", "-m seeded.gguf -f f.bin --srt --ids"),
              StartsWith("1\n00:00:00,000 --> 00:01:14,040\n"));
  EXPECT_EQ(output("sensevoice", "-m seeded.gguf -f absent.bin -a talk.wav"), expected_line());
  write_features("f.bin", 0, {});
  EXPECT_EQ(output("sensevoice", "-m seeded.gguf -f f.bin"), "\n");
  write_features("f.bin", INT32_MAX, features);
  EXPECT_THAT(refusal("sensevoice", "-m seeded.gguf -f f.bin"), HasSubstr("truncated"));
  EXPECT_THAT(refusal("sensevoice", "-m seeded.gguf -f absent.bin"), EndsWith("\nopen fbank\n"));
  write_features("f.bin", 1, Samples(HARKEN_FEATURE_WIDTH, NAN));
  EXPECT_THAT(refusal("sensevoice", "-m seeded.gguf -f f.bin"), HasSubstr("not a finite number"));
}

TEST_F(LlamaFunAsr, ErrorsComeInTheirOrderWithTheirWords) {
  write_file("hollow.wav", wave_bytes({}));
  for (const std::string name : {"sensevoice", "paraformer"}) {
    SCOPED_TRACE(name);
    for (const char* mistake : {"--help", "-h", "-m", "talk.wav", "--backend=cpu"}) {
      EXPECT_TRUE(matches(refusal(name, mistake), "usage: llama-funasr-" + name + " -m [^\n]+\n"));
    }
    EXPECT_EQ(refusal(name, "-m x --backend metal"), "missing args\n");
    EXPECT_THAT(refusal(name, "-m x -a y --backend metal"),
                StartsWith("unsupported backend 'metal'"));
    EXPECT_THAT(refusal(name, "-m x -a y --backend vulkan"),
                StartsWith("Vulkan backend requested"));
    for (const char* model : {"x", "seeded.gguf"}) {
      EXPECT_THAT(refusal(name, concat("-a talk.wav --backend cuda -m ", model)),
                  StartsWith("CUDA backend requested"));
    }
    // A model's name is only a missing file here.
    EXPECT_THAT(refusal(name, "-a y -m " + name),
                EndsWith(name == "sensevoice" ? "\nload gguf failed\n" : "\ngguf load failed\n"));
    for (const char* audio : {"absent.wav", "hollow.wav", "seeded.gguf"}) {
      EXPECT_THAT(refusal(name, concat("-m seeded.gguf --vad z -a ", audio)),
                  AllOf(StartsWith("audio: "), EndsWith("\nread audio failed\n")));
    }
    for (const char* vad : {"none", "seeded.gguf"}) {
      EXPECT_THAT(refusal(name, concat("-m seeded.gguf -a talk.wav --vad ", vad)),
                  AllOf(StartsWith("vad: "), EndsWith("\nvad failed\n")));
    }
  }
  EXPECT_THAT(refusal("paraformer", "-m paraformer.gguf -a talk.wav --keep-tags"),
              StartsWith("usage: "));
  EXPECT_THAT(refusal("vad", "-a talk.wav -m"), StartsWith("usage: "));
  EXPECT_THAT(refusal("vad", "-m x -a y"), EndsWith("\nread audio failed\n"));
  EXPECT_THAT(refusal("vad", "-m x -a talk.wav"), EndsWith("\nvad failed\n"));

  seed::write_whisper("whisper", kSmallWhisper);
  EXPECT_THAT(refusal("sensevoice", "-m whisper -a talk.wav"), EndsWith("\nload gguf failed\n"));

  std::string bytes = read_file("paraformer.gguf");
  bytes[bytes.find("predictor.cif_output.bias")] = 'x';
  write_file("lacking.gguf", bytes);
  EXPECT_THAT(refusal("paraformer", "-m lacking.gguf -a talk.wav"),
              EndsWith("\nmissing predictor.cif_output.bias\n"));
  EXPECT_THAT(fake.hub().requests(), testing::IsEmpty());
  EXPECT_FALSE(path_exists(home));
}

TEST_F(LlamaFunAsr, TheApiSaysWhatAModelCannotDo) {
  install_whisper("whisper-tiny");
  const Audio audio = Audio::samples(sound);
  for (const char* name : {"auto", "whisper-tiny"}) {
    const Model model(name, options());
    EXPECT_THAT(failure(HARKEN_UNSUPPORTED, [&] { model.transcribe(audio, {.list_tokens = 1}); }),
                HasSubstr("list their tokens"));
    EXPECT_THAT(failure(HARKEN_UNSUPPORTED, [&] { model.transcribe_features(sound); }),
                HasSubstr("features"));
    EXPECT_THAT(
        failure(HARKEN_UNSUPPORTED, [&] { model.find_speech(audio, [](double, double) {}); }),
        HasSubstr("no VAD"));
  }
  const Model paraformer("paraformer.gguf", options());
  EXPECT_THAT(
      failure(HARKEN_UNSUPPORTED, [&] { paraformer.transcribe(audio, {.language = "ja"}); }),
      HasSubstr("auto, en, zh"));
  for (const harken_transcribe_options& request :
       {harken_transcribe_options{.translate = 1}, {.beams = 2}, {.prompt = "a"}}) {
    EXPECT_THAT(failure(HARKEN_UNSUPPORTED, [&] { paraformer.transcribe(audio, request); }),
                HasSubstr("hisper"));
  }
  EXPECT_EQ(paraformer.transcribe(audio, {.no_itn = 1}).text(),
            paraformer.transcribe(Audio::samples(sound)).text());
  EXPECT_THAT(complaint("convert folder"), HasSubstr("pip install"));
}

TEST_F(LlamaFunAsr, HarkenItselfDownloadsParaformerByName) {
  fake.put("paraformer.gguf", read_file("paraformer.gguf"));
  EXPECT_EQ(run("-m paraformer-f32 --vad none talk.wav").out,
            output("paraformer", "-m paraformer.gguf -a talk.wav"));
  EXPECT_THAT(complaint("-m paraformer --vad none talk.wav"), HasSubstr("Paraformer-GGUF"));
  place_by_hand("paraformer", "paraformer-q8.gguf", read_file("paraformer.gguf"));
  EXPECT_TRUE(run("-m paraformer --vad none talk.wav").succeeded);
}

TEST(Separator, IsASpaceUnlessChineseOrJapaneseMeets) {
  for (const auto& [before, after] :
       {std::pair("他 said.", "Yes"), {"좋아요.", "오늘 날씨"}, {"café", "été"}}) {
    EXPECT_STREQ(harken_separator(before, after), " ") << before;
  }
  for (const auto& [before, after] :
       {std::pair("很好。", "OK"), {"much", "明天再见"}, {"", "a"}, {"a", ""}, {"12 ", "7 "}}) {
    EXPECT_STREQ(harken_separator(before, after), "") << before;
  }
}

class LlamaFunAsrWithData : public LlamaFunAsr {
 protected:
  void SetUp() override {
    const auto data_folder = environment_variable("HARKEN_TEST_DATA");
    const auto sensevoice_file = environment_variable("HARKEN_TEST_SMALL_SENSEVOICE");
    const auto paraformer_file = environment_variable("HARKEN_TEST_SMALL_PARAFORMER");
    if (!data_folder || !sensevoice_file || !paraformer_file) {
      GTEST_SKIP() << "HARKEN_TEST_DATA or a small trained model is not set";
    }
    data = path_from_utf8(*data_folder);
    models = {{"sensevoice", *sensevoice_file}, {"paraformer", *paraformer_file}};
    vad = in_quotes(data / "fsmn-vad/fsmn-vad.gguf");
  }

  std::string on(const std::string& name, const std::string& clip) const {
    return concat("-m \"", models.at(name), "\" -a ",
                  in_quotes(data / "toy/clips" / (clip + ".flac")), " ");
  }

  Path data;
  std::map<std::string, std::string> models;
  std::string vad;
};

TEST_F(LlamaFunAsrWithData, TheVadGivesTheRuntimesSegments) {
  const auto segments = [&](const char* name) {
    return front("vad", concat("--other -m ", vad, " -a ", in_quotes(data / "speech" / name)));
  };
  EXPECT_EQ(segments("sample.wav").out, "770 5980\n");
  const Finished usual = segments("vad_example.wav");
  EXPECT_EQ(usual.out,
            "70 30070\n30070 60000\n60000 60940\n60940 62240\n62240 62850\n62850 63670\n63690 "
            "67030\n67030 70450\n");
  EXPECT_EQ(usual.err, "[vad] 8 segments (max_seg=30000ms)\n");
  environment.set("VAD_MAXSEG", "2000");
  EXPECT_THAT(segments("sample.wav").out, StartsWith("770 2770\n"));
  environment.set("VAD_MAXSEG", "none");
  const Finished minute = segments("vad_example.wav");
  EXPECT_THAT(minute.out, StartsWith("70 60000\n"));
  EXPECT_THAT(minute.err, EndsWith("(max_seg=0ms)\n"));

  write_file("quiet.wav", wave_bytes(silence(3)));
  EXPECT_EQ(output("vad", "-a quiet.wav -m " + vad), "");
  EXPECT_EQ(output("sensevoice", "-m seeded.gguf -a quiet.wav --vad " + vad), "\n");
}

TEST_F(LlamaFunAsrWithData, TheApiAlsoGivesHarkensOwnSegments) {
  const std::string path = to_utf8(data / "fsmn-vad/fsmn-vad.gguf");
  std::vector<double> times;
  Model("auto", options(path.c_str()))
      .find_speech(Audio::file(to_utf8(data / "toy/clips/en-pauses.flac")),
                   [&](double start, double end) {
                     times.insert(times.end(), {start, end});
                   });
  EXPECT_THAT(times, testing::ElementsAre(0.75, 2.07, 3.85, 6.65, 8.77, 10.53));
}

TEST_F(LlamaFunAsrWithData, SegmentsKeepTheirSpacesTagsAndTimes) {
  const std::string pauses = on("sensevoice", "en-pauses") + "--vad " + vad;
  const Finished finished = front("sensevoice", pauses);
  EXPECT_EQ(finished.out,
            "Good morning. The train will leave the station soon. Remember your umbrella.\n");
  EXPECT_THAT(finished.err, StartsWith("[sensevoice] 3 vad segments\n[sensevoice] done "));
  const std::string tags = "<|en|><|NEUTRAL|><|Speech|><|withitn|>";
  EXPECT_THAT(output("sensevoice", pauses + " --keep-tags"),
              StartsWith(tags + "Good morning." + tags + "The train"));
  EXPECT_THAT(output("sensevoice", pauses + " --keep-tags --ids"),
              StartsWith("24885 25004 24993 25016 6209 763 9688 24885 "));
  EXPECT_EQ(output("sensevoice", on("sensevoice", "noise") + "--keep-tags"),
            "<|nospeech|><|EMO_UNKNOWN|><|Event_UNK|><|withitn|>\n");
  const std::string ids = output("sensevoice", on("sensevoice", "en-90s") + "--ids");
  EXPECT_EQ(ids.rfind("24885 "), 0) << "one segment, so one set of tags";

  EXPECT_EQ(output("paraformer", on("paraformer", "en-pauses") + "--srt --vad " + vad),
            "1\n00:00:00,750 --> 00:00:02,110\ngood morning\n\n"
            "2\n00:00:03,850 --> 00:00:06,660\nthe train will leave the station soon\n\n"
            "3\n00:00:08,770 --> 00:00:11,540\nremember your umbrella\n\n");
  EXPECT_THAT(output("paraformer", on("paraformer", "en-short") + "--ids"), EndsWith(" 2 \n"));
  const Finished cut =
      front("paraformer", on("paraformer", "zh-long") + "--vad-maxseg 5000 --vad " + vad);
  EXPECT_THAT(cut.err, StartsWith("[paraformer] 3 vad segments\n"));
  EXPECT_THAT(cut.out, AllOf(StartsWith("欢迎大家使用语音识别系统"), testing::Not(HasSubstr(" "))));
}

}  // namespace
}  // namespace harken
