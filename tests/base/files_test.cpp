#include "base/file_system.h"
#include "support/testing.h"

namespace harken {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Files, TellsFilesFromFoldersAndFromNothing) {
  const TemporaryFolder scratch;
  write_file(scratch / "录音", "12345");
  EXPECT_EQ(file_status(scratch / "录音").kind, FileKind::kFile);
  EXPECT_EQ(file_bytes(scratch / "录音"), 5);
  EXPECT_LT(
      std::chrono::abs(std::chrono::system_clock::now() - file_status(scratch / "录音").modified),
      std::chrono::minutes(1));
  EXPECT_EQ(file_status(scratch.path()).kind, FileKind::kFolder);
  EXPECT_TRUE(is_folder(scratch / ""));
  for (const Path& absent : {scratch / "absent", scratch / "录音/below", scratch / "*", Path()}) {
    EXPECT_FALSE(path_exists(absent)) << to_utf8(absent);
  }
}

TEST(Files, MakesListsMovesAndDeletesBeyond260Characters) {
  const TemporaryFolder scratch;
  const Path name = std::string(100, 'x');
  const Path deep = scratch.path() / name / name / name;
  make_folders(deep / "");
  make_folders(deep);
  write_file(deep / "b", "old");
  write_file(deep / "c", "new");
  write_file(deep / "a", "");
  move_file(deep / "c", deep / "b");
  EXPECT_EQ(read_file(deep / "b"), "new");
  EXPECT_THAT(folder_entries(deep), ElementsAre(deep / "a", deep / "b"));
  delete_path(scratch.path() / name);
  delete_path(deep);
  EXPECT_THAT(folder_entries(scratch.path()), ElementsAre());
}

TEST(Files, FailuresNameThePathAndTheCause) {
  const TemporaryFolder scratch;
  write_file(scratch / "file", "");
  EXPECT_THAT(error_of(ErrorCode::kFile, [&] { make_folders(scratch / "file/folder"); }),
              AllOf(HasSubstr("cannot create the folder"), HasSubstr("file/folder")));
  EXPECT_THAT(error_of(ErrorCode::kFile, [&] { move_file(scratch / "absent", scratch / "to"); }),
              HasSubstr("No such file"));
}

TEST(AtomicFiles, ClearAwayWhatWasAbandonedButNotWhatIsBeingWritten) {
  const TemporaryFolder scratch;
  AtomicFile slow(scratch / "slow");
  slow.write("slow");
  write_file(scratch / ".1.harken-tmp", "abandoned");
  write_file(scratch / "quick", "quick");
  slow.commit();
  EXPECT_EQ(read_file(scratch / "slow"), "slow");
  EXPECT_THAT(folder_entries(scratch.path()), ElementsAre(scratch / "quick", scratch / "slow"));
}

TEST(AtomicFiles, TakeTheLongestNameAndLeaveNothingUnlessCommitted) {
  const TemporaryFolder scratch;
  const Path path = scratch.path() / std::string(255, 'x');
  write_file(path, "old");
  AtomicFile(path).write("new");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_THAT(folder_entries(scratch.path()), ElementsAre(path));
  delete_path(path);
}

#ifdef _WIN32
// Wine has no limit on a path's length, so only this shows that Windows' limit is lifted.
TEST(Files, WindowsIsGivenPathsInTheirExtendedForm) {
  using file_system::extended;
  EXPECT_EQ(extended(LR"(C:/a/./b\..\c.wav)"), LR"(\\?\C:\a\c.wav)");
  EXPECT_EQ(extended(LR"(\\server\share/c.wav)"), LR"(\\?\UNC\server\share\c.wav)");
  EXPECT_EQ(extended(LR"(\\?\C:\a)"), LR"(\\?\C:\a)");
  EXPECT_EQ(extended(LR"(\\.\pipe\sound)"), LR"(\\.\pipe\sound)");
  EXPECT_EQ(extended("c.wav"), LR"(\\?\)" + (std::filesystem::current_path() / "c.wav").native());
}
#endif

}  // namespace
}  // namespace harken
