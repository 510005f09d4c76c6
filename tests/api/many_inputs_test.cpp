// The program with folders, and with results in files.
#include <csignal>
#include <set>
#include <thread>

#include "api/program.h"

#ifndef _WIN32
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace harken {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class ManyInputs : public Program {
 protected:
  // Returns the line that it should be heard as.
  std::string record(const std::string& name) {
    const Samples distinct = babble(3, ++recordings_ + 1);
    const Path path = path_from_utf8(name);
    if (path.has_parent_path()) make_folders(path.parent_path());
    write_file(path, wave_bytes(distinct));
    if (!model_) model_.emplace("seeded.gguf", options());
    return std::string(model_->transcribe(Audio::samples(distinct)).format("txt"));
  }

  static std::set<std::string> listing(const Path& folder) {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file()) {
        names.insert(entry.path().lexically_relative(folder).generic_string());
      }
    }
    return names;
  }

 private:
  int recordings_ = 0;
  std::optional<Model> model_;
};

TEST_F(ManyInputs, AFolderGivesAResultInEachFormatAndOutlivesABadFile) {
  const std::string first = record("in/a.wav");
  const std::string second = record("in/deep/b.recording");
  write_file("in/broken.mp3", std::string(3000, 'x'));
  write_file("in/a.txt", "notes");
  write_file("in/._a.wav", "a resource fork");
  const Finished finished = run(seeded + "in -o results --format srt,txt");
  EXPECT_FALSE(finished.succeeded);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("broken.mp3"),
                                  HasSubstr("transcribed 2 files; 1 failed; skipped 2 files")));
  EXPECT_THAT(listing("results"), ElementsAre("a.srt", "a.txt", "deep/b.srt", "deep/b.txt"));
  EXPECT_EQ(read_file("results/a.txt"), first);
  EXPECT_EQ(read_file("results/deep/b.txt"), second);
  EXPECT_THAT(read_file("results/a.srt"), StartsWith("1\n00:00:0"));
}

TEST_F(ManyInputs, LinesComeInTheOrderOfTheInputs) {
  std::string lines;
  for (int i = 10; i < 40; ++i) lines += record(concat("in/", i, ".wav"));
  EXPECT_EQ(run(seeded + "in").out, lines);
}

TEST_F(ManyInputs, TwoInputsNeverShareAResult) {
  const std::map<std::string, std::string> expected = {
      {"x/a.wav.txt", record("x/a.wav")}, {"y/a.wav.txt", record("y/a.wav")},
      {"A.flac.txt", record("x/A.flac")}, {"b.wav.txt", record("x/b.wav")},
      {"b.mp3.txt", record("x/b.mp3")},   {"c.txt", record("y/c.wav")}};
  EXPECT_TRUE(run(seeded + "x y -o results").succeeded);
  EXPECT_EQ(listing("results").size(), expected.size());
  for (const auto& [name, text] : expected) EXPECT_EQ(read_file("results/" + name), text) << name;

  EXPECT_TRUE(run(seeded + "talk.wav talk.wav -o twice").succeeded);
  EXPECT_EQ(listing("twice").size(), 2);
}

TEST_F(ManyInputs, AResultIsReplacedOnlyOnRequestAndARunCanResume) {
  const std::string first = record("in/a.wav");
  const std::string second = record("in/b.wav");
  write_file("in/a.txt", "corrected by hand");
  EXPECT_THAT(complaint(seeded + "in -o in"), HasSubstr("a.txt\" exists already. --overwrite"));
  EXPECT_EQ(read_file("in/a.txt"), "corrected by hand");
  EXPECT_EQ(read_file("in/b.txt"), second);

  EXPECT_THAT(run(seeded + "in -o in --skip-existing").err,
              HasSubstr("kept the results of 2 files"));
  EXPECT_TRUE(run(seeded + "in -o in --skip-existing --format txt,json").succeeded);
  EXPECT_EQ(read_file("in/a.txt"), "corrected by hand");
  EXPECT_THAT(read_file("in/a.json"), HasSubstr("\"words\":[{"));

  EXPECT_TRUE(run(seeded + "in -o in --overwrite").succeeded);
  EXPECT_EQ(read_file("in/a.txt"), first);
}

TEST_F(ManyInputs, NoInputIsEverOverwritten) {
  record("sound.txt");
  const std::string sound_bytes = read_file("sound.txt");
  write_file("talk.txt", "Harken");
  for (const char* arguments :
       {"sound.txt -o sound.txt", "sound.txt -o .", "talk.wav --hotwords-file talk.txt -o ."}) {
    EXPECT_THAT(complaint(seeded + arguments + " --overwrite"), HasSubstr("one of the inputs"));
  }
  EXPECT_EQ(read_file("sound.txt"), sound_bytes);
  EXPECT_EQ(read_file("talk.txt"), "Harken");
}

TEST_F(ManyInputs, AFilesExtensionPicksItsFormat) {
  EXPECT_TRUE(run(seeded + "talk.wav -o new/talk.VTT").succeeded);
  EXPECT_THAT(read_file("new/talk.VTT"), StartsWith("WEBVTT"));
  EXPECT_TRUE(run(seeded + "talk.wav -o talk.log --format txt").succeeded);
  EXPECT_EQ(read_file("talk.log"), expected_line());
  EXPECT_THAT(complaint(seeded + "talk.wav -o talk.doc"), HasSubstr("is in doubt"));
  EXPECT_THAT(complaint(seeded + "talk.wav -o talk.srt --format vtt"), HasSubstr("is in doubt"));
  EXPECT_THAT(complaint(seeded + "talk.wav talk.wav -o talk.srt"), HasSubstr("Give -o a folder"));
  EXPECT_THAT(complaint(seeded + "talk.wav talk.wav --format srt"), HasSubstr("Add -o FOLDER"));
  EXPECT_THAT(complaint(seeded + "talk.wav --format srt,txt"), HasSubstr("Add -o FOLDER"));
  EXPECT_THAT(complaint("talk.wav -o talk.wav/talk.srt"), HasSubstr("cannot create the folder"));
  EXPECT_EQ(fake.hub().requests().size(), 0) << "nothing is downloaded for a run that must fail";
}

TEST_F(ManyInputs, AFolderWithNoMediaIsAnError) {
  make_folders("papers");
  write_file("papers/notes.txt", "notes");
  EXPECT_THAT(complaint(seeded + "papers"), HasSubstr("no audio or video among the 1 file"));
}

#ifndef _WIN32
TEST_F(ManyInputs, AnInterruptedRunLeavesOnlyWholeResults) {
  const std::string line = record("in/0.wav");
  constexpr int kFiles = 3000;
  for (int i = 1; i < kFiles; ++i)
    std::filesystem::create_hard_link("in/0.wav", concat("in/", i, ".wav"));
  const char* words[] = {HARKEN_PROGRAM, "-q", "-m", "seeded.gguf", "--vad",
                         "none",         "in", "-o", "results",     nullptr};
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t defaults;
  sigfillset(&defaults);
  posix_spawnattr_setsigdefault(&attributes, &defaults);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  pid_t process = 0;
  ASSERT_EQ(
      posix_spawn(&process, words[0], nullptr, &attributes, const_cast<char**>(words), environ), 0);
  posix_spawnattr_destroy(&attributes);
  int status = 0;
  while (folder_entries("results").size() < 20) {
    ASSERT_EQ(waitpid(process, &status, WNOHANG), 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  kill(process, SIGINT);
  waitpid(process, &status, 0);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
  EXPECT_LT(listing("results").size(), kFiles);
  for (const Path& result : folder_entries("results")) {
    ASSERT_EQ(result.extension(), ".txt");
    ASSERT_EQ(read_file(result), line);
  }
}
#endif

}  // namespace
}  // namespace harken
