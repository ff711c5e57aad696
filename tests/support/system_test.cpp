#include <bromide/error.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/files.h"
#include "support/process.h"

namespace bromide {
namespace {

using Words = std::vector<std::string>;

TEST(Files, ReadAndMapGiveWhatWasWritten) {
  const TemporaryFolder folder;
  for (const std::string& bytes : {std::string(), std::string(100000, '\0') + "end"}) {
    const std::string path = folder.file("a \"b\" $c");
    write_file_atomically(path, bytes);
    EXPECT_EQ(read_file(path), bytes);
    EXPECT_EQ(MappedFile(path).bytes(), bytes);
  }
  EXPECT_EQ(list_folder(folder.path()), Words{"a \"b\" $c"});
  EXPECT_FALSE(try_read_file(folder.file("missing")));
  EXPECT_THROW(read_file(folder.path()), FileError);
  EXPECT_NE(MappedFile("/proc/self/status").bytes().find("Pid:"), std::string::npos);
}

TEST(Files, WritingKeepsLinksAndPermissions) {
  const TemporaryFolder folder;
  write_file_atomically(folder.file("real"), "old");
  ASSERT_EQ(chmod(folder.file("real").c_str(), 0640), 0);
  ASSERT_EQ(symlink("real", folder.file("link").c_str()), 0);
  write_file_atomically(folder.file("link"), "new");
  EXPECT_EQ(read_file(folder.file("real")), "new");
  struct stat status{};
  ASSERT_EQ(stat(folder.file("real").c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0640U);
}

TEST(Files, AFailedTransactionChangesNothing) {
  const TemporaryFolder folder;
  write_file_atomically(folder.file("old"), "before");
  {
    FileTransaction transaction;
    transaction.write(folder.file("old"), "after");
    transaction.write(folder.file("new"), "after");
    transaction.write(folder.file("lost"), "after");
    ASSERT_EQ(unlink(transaction.stage(folder.file("last")).c_str()), 0);
    EXPECT_THROW(transaction.commit(), FileError);
  }
  {
    FileTransaction abandoned;
    abandoned.write(folder.file("old"), "after");
    EXPECT_THROW(abandoned.write(folder.file("no/such/folder"), ""), FileError);
  }
  EXPECT_EQ(list_folder(folder.path()), Words{"old"});
  EXPECT_EQ(read_file(folder.file("old")), "before");
}

TEST(Process, PassesArgumentsAndInputAsText) {
  EXPECT_EQ(run_process({"printf", "%s|", "a b", "$HOME;*"}).output, "a b|$HOME;*|");
  const std::string large(3 << 20, 'x');
  EXPECT_EQ(run_process({"cat"}, {.input = large}).output, large);
  EXPECT_TRUE(run_process({"true"}, {.input = large}).succeeded());
  EXPECT_EQ(run_process({"printenv", "A", "HOME"}, {.environment = {"A=1", "HOME"}}).output, "1\n");
}

TEST(Process, ReportsHowItEnded) {
  const ProcessResult failed = run_process({"sh", "-c", "echo why >&2; exit 3"});
  EXPECT_EQ(failed.describe_end(), "exited with status 3");
  EXPECT_EQ(failed.errors, "why\n");
  EXPECT_EQ(run_process({"sh", "-c", "kill -TERM $$"}).signal, 15);
  EXPECT_TRUE(run_process({"sleep", "20"}, {.timeout_seconds = 0.05}).timed_out);
  EXPECT_THROW(run_process({"/no/such/program"}), Error);
}

TEST(Process, SplitsCommandsWithoutExpanding) {
  EXPECT_EQ(split_command(R"( cc  'a b' "c\"d" e\ f '' $g)"),
            (Words{"cc", "a b", "c\"d", "e f", "", "$g"}));
  EXPECT_THROW(split_command("cc 'open"), Error);
}

}  // namespace
}  // namespace bromide
