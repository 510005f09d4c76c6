// The program's commands.

#include "api/program.h"

namespace harken {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

TEST_F(Program, PrintsTheTextAndOneLineOnWhatRan) {
  const Finished finished = run(seeded + "talk.wav");
  EXPECT_TRUE(finished.succeeded);
  EXPECT_EQ(finished.out, expected_line());
  EXPECT_THAT(finished.err, AllOf(StartsWith("harken: seeded.gguf on CPU ("),
                                  HasSubstr("; the GPU was not used: ")));
  EXPECT_EQ(std::ranges::count(finished.err, '\n'), 1);
  EXPECT_EQ(run("transcribe -q " + seeded + "talk.wav").err, "");
}

TEST_F(Program, ReadsStandardInputAndNamesInAnyScript) {
  std::filesystem::copy("talk.wav", path_from_utf8("我的 录音.wav"));
  EXPECT_EQ(run(seeded + "- <talk.wav").out, expected_line());
  EXPECT_EQ(run(seeded + "\"我的 录音.wav\"").out, expected_line());
}

TEST_F(Program, WritesJson) {
  EXPECT_THAT(
      run(seeded + "--format json --language en talk.wav").out,
      AllOf(StartsWith("{\"text\":\""),
            HasSubstr(R"("language":"en","duration":4.0,"segments":[{"start":0.0,"end":4.0)")));
}

TEST_F(Program, CudaNeverFallsBack) {
  EXPECT_THAT(complaint(seeded + "--backend cuda talk.wav"), HasSubstr("cannot use the GPU: "));
}

TEST_F(Program, NamesABadFileAndTheCause) {
  write_file("notes.txt", std::string(5000, 'x'));
  write_file("cut.gguf", read_file("seeded.gguf").substr(0, 100000));
  EXPECT_THAT(complaint("-m absent.gguf talk.wav"),
              AllOf(HasSubstr("absent.gguf"), HasSubstr("no such file")));
  EXPECT_THAT(complaint("-m cut.gguf talk.wav"),
              AllOf(HasSubstr("cut.gguf"), HasSubstr("truncated")));
  EXPECT_THAT(complaint("-m notes.txt talk.wav"),
              AllOf(HasSubstr("notes.txt"), HasSubstr("not a model")));
  EXPECT_THAT(complaint("-m seeded.gguf --vad seeded.gguf talk.wav"), HasSubstr("not a VAD"));
  EXPECT_THAT(complaint("absent.wav"), AllOf(HasSubstr("absent.wav"), HasSubstr("No such file")));
  EXPECT_THAT(complaint("notes.txt"), AllOf(HasSubstr("notes.txt"), HasSubstr("audio")));
  EXPECT_EQ(fake.hub().requests().size(), 0) << "nothing is downloaded for a run that must fail";
}

TEST_F(Program, RefusesOptionsThatItCannotHonour) {
  EXPECT_THAT(complaint(seeded + "--language de talk.wav"),
              HasSubstr("does not know the language"));
  EXPECT_THAT(complaint(seeded + "--no-timestamps talk.wav"), HasSubstr("SenseVoice"));
  EXPECT_THAT(complaint(seeded + "--backend cpu --device 0 talk.wav"), HasSubstr("is for a GPU"));
  EXPECT_THAT(complaint(seeded + "--format doc talk.wav"), HasSubstr("--format"));
  EXPECT_THAT(complaint(seeded + "--threads 0 talk.wav"), HasSubstr("--threads"));
  EXPECT_THAT(complaint(""), HasSubstr("Examples"));
}

TEST_F(Program, GoesOnAfterABadInput) {
  const Finished finished = run(seeded + "talk.wav absent.wav talk.wav");
  EXPECT_FALSE(finished.succeeded);
  EXPECT_EQ(finished.out, expected_line() + "\n" + expected_line());
}

#ifndef _WIN32
TEST_F(Program, AFullDiskIsAnError) {
  EXPECT_THAT(complaint(seeded + "talk.wav >/dev/full"),
              AllOf(HasSubstr("standard output"), HasSubstr("No space left")));
}
#endif

TEST_F(Program, PullsListsAndRemovesModels) {
  const auto is_listed_as_installed = [] {
    const std::string table = run("models").out;
    const size_t row = table.find(kModel);
    return table.substr(row, table.find('\n', row) - row).find(" yes ") != std::string::npos;
  };
  EXPECT_FALSE(is_listed_as_installed());
  EXPECT_THAT(run(concat("models pull ", kModel)).err, HasSubstr("downloading"));
  EXPECT_EQ(read_file(folder_of(kModel) / kFile), weights);
  EXPECT_TRUE(is_listed_as_installed());
  EXPECT_TRUE(run(concat("models remove ", kModel)).succeeded);
  EXPECT_FALSE(is_listed_as_installed());
  EXPECT_THAT(complaint("models pull nonsense"), HasSubstr("not a model's name"));
}

TEST_F(Program, BenchGivesARowForEachLengthOrRecording) {
  EXPECT_THAT(run("bench -m seeded.gguf --seconds 1.5 --clips 2 --json").out,
              StartsWith(R"([{"clips":2,"seconds":1.5,"ms":)"));
  EXPECT_THAT(run("bench -m seeded.gguf talk.wav").out, HasSubstr("talk.wav: " + expected_line()));
  EXPECT_THAT(run("bench -m seeded.gguf --seconds 1 2 --clips 8 --mixed --json").out,
              StartsWith(R"([{"clips":8,"seconds":1.5)"));
  EXPECT_THAT(run("bench -m seeded.gguf --from-file --vad none talk.wav --json").out,
              StartsWith(R"([{"file":"talk.wav","clips":1,)"));
  EXPECT_THAT(complaint("bench"), HasSubstr("names its model"));
}

TEST_F(Program, TheHeadersExampleWorks) {
  install_sensevoice();
  answer_everything_with(403);
  std::filesystem::copy("talk.wav", "talk.mp3");
  EXPECT_EQ(run("", HARKEN_EXAMPLE).out, expected_line());
}

}  // namespace
}  // namespace harken
