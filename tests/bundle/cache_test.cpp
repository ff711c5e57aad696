#include "runtime/cache.h"

#include <bromide/cache.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <thread>

#include "support/files.h"

namespace bromide::rt {
namespace {

CacheKey key(int number) { return {CacheKey::Level::Kernels, {std::to_string(number)}}; }

class Cache : public testing::Test {
 protected:
  void SetUp() override { limit_to(1 << 30); }
  void TearDown() override { set_cache_settings(std::nullopt); }

  void limit_to(uint64_t bytes) {
    set_cache_settings(CacheSettings{.folder = folder.file("cache"), .max_bytes = bytes});
  }
  std::string path_of(const std::string& name) const { return folder.file("cache/v1/" + name); }
  void set_age(const std::string& name, int seconds) const {
    const timespec times[2] = {{time(nullptr) - seconds, 0}, {time(nullptr) - seconds, 0}};
    ASSERT_EQ(utimensat(AT_FDCWD, path_of(name).c_str(), times, 0), 0);
  }

  TemporaryFolder folder;
};

TEST_F(Cache, CountsAndClearsOnlyItsOwnFiles) {
  EXPECT_FALSE(cache_get(key(1)));
  cache_put(key(1), "one");
  cache_put({CacheKey::Level::Bundle, {"a", "bc"}}, "");
  EXPECT_EQ(cache_get(key(1)), "one");
  EXPECT_EQ(cache_get({CacheKey::Level::Bundle, {"a", "bc"}}), "");
  EXPECT_FALSE(cache_get({CacheKey::Level::Bundle, {"ab", "c"}}));

  write_file_atomically(path_of("notes.txt"), "mine");
  const CacheInfo info = cache_info();
  EXPECT_EQ(info.problem, "");
  EXPECT_EQ(info.bundles, 1U);
  EXPECT_EQ(info.kernel_binaries, 1U);
  EXPECT_EQ(clear_cache(), info.bytes);
  EXPECT_EQ(list_folder(path_of("")), std::vector<std::string>{"notes.txt"});
}

TEST_F(Cache, CutFlippedAndSwappedEntriesAreMisses) {
  cache_put(key(1), "some bytes");
  const std::string path = path_of(key(1).name());
  const std::string entry = read_file(path);
  for (size_t i = 0; i < entry.size(); ++i) {
    std::string flipped = entry;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << i % 8));
    for (const std::string& damaged : {flipped, entry.substr(0, i)}) {
      write_file_atomically(path, damaged, Durability::Unsynced);
      ASSERT_FALSE(cache_get(key(1)));
    }
  }
  cache_put(key(1), "some bytes");
  EXPECT_EQ(cache_get(key(1)), "some bytes");
  ASSERT_EQ(rename(path.c_str(), path_of(key(2).name()).c_str()), 0);
  EXPECT_FALSE(cache_get(key(2)));
}

TEST_F(Cache, IsPrivateAndIgnoresWhatOthersCouldWrite) {
  cache_put(key(1), "one");
  struct stat status{};
  ASSERT_EQ(stat(path_of("").c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0700U);
  ASSERT_EQ(chmod(path_of(key(1).name()).c_str(), 0666), 0);
  EXPECT_FALSE(cache_get(key(1)));
  ASSERT_EQ(chmod(path_of("").c_str(), 0777), 0);
  cache_put(key(2), "two");
  EXPECT_FALSE(cache_get(key(2)));
  EXPECT_NE(cache_info().problem.find("other users can write"), std::string::npos);
}

TEST_F(Cache, EvictsTheLeastRecentlyUsed) {
  const std::string bytes(8000, 'x');
  limit_to(10 * 8192);
  for (int i = 0; i < 10; ++i) {
    cache_put(key(i), bytes);
    set_age(key(i).name(), 100 - i);
  }
  write_file_atomically(path_of("partial-abandoned"), bytes);
  set_age("partial-abandoned", 3600);
  ASSERT_TRUE(cache_get(key(0)));
  cache_put(key(10), bytes);
  EXPECT_FALSE(file_exists(path_of("partial-abandoned")));
  for (int i = 0; i <= 10; ++i) EXPECT_EQ(cache_get(key(i)).has_value(), i == 0 || i > 3) << i;
  for (int i = 11; i < 60; ++i) {
    cache_put(key(i), bytes);
    ASSERT_LE(cache_info().bytes, 10 * 8192U);
  }
  cache_put(key(60), std::string(100000, 'x'));
  EXPECT_FALSE(cache_get(key(60)));
  EXPECT_TRUE(cache_get(key(59)));
}

TEST_F(Cache, AWriterKilledMidwayLeavesAWholeEntry) {
  const std::string versions[] = {std::string(2 << 20, 'a'), std::string(3 << 20, 'b')};
  cache_put(key(1), versions[0]);
  for (int round = 0; round < 10; ++round) {
    const pid_t writer = fork();
    ASSERT_GE(writer, 0);
    if (writer == 0) {
      for (int i = 0; i < 1000; ++i) cache_put(key(1), versions[i % 2]);
      _exit(0);
    }
    usleep(2000 + 1300 * round);
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
    const std::optional<std::string> entry = cache_get(key(1));
    ASSERT_TRUE(entry == versions[0] || entry == versions[1]);
  }
}

TEST_F(Cache, ThreadsShareItWhileItEvicts) {
  limit_to(8 * 4096);
  std::vector<std::thread> threads;
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([t] {
      for (int i = 0; i < 100; ++i) {
        const int number = (i * 7 + t) % 12;
        const std::string bytes(3000, static_cast<char>('a' + number));
        EXPECT_EQ(cache_get(key(number)).value_or(bytes), bytes);
        cache_put(key(number), bytes);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_GT(cache_info().kernel_binaries, 0U);
}

struct MapStore : CacheStore {
  std::optional<std::string> get(const std::string& name) override { return entries.at(name); }
  void put(const std::string& name, std::string_view bytes) override { entries[name] = bytes; }
  std::map<std::string, std::string> entries;
};

TEST_F(Cache, AnApplicationsStoreIsCheckedToo) {
  const auto store = std::make_shared<MapStore>();
  set_cache_settings(CacheSettings{.folder = folder.file("cache"), .store = store});
  EXPECT_FALSE(cache_get(key(1)));  // The store throws.
  cache_put(key(1), "one");
  EXPECT_EQ(cache_get(key(1)), "one");
  EXPECT_FALSE(file_exists(folder.file("cache")));
  store->entries.begin()->second[0] = 'O';
  EXPECT_FALSE(cache_get(key(1)));
}

TEST_F(Cache, FollowsTheEnvironment) {
  set_cache_settings(std::nullopt);
  setenv("BROMIDE_CACHE_SIZE", "3G", 1);
  setenv("BROMIDE_CACHE", "off", 1);
  EXPECT_EQ(cache_settings().max_bytes, uint64_t{3} << 30);
  cache_put(key(1), "one");
  EXPECT_FALSE(cache_get(key(1)));
  unsetenv("BROMIDE_CACHE_SIZE");
  unsetenv("BROMIDE_CACHE");
}

}  // namespace
}  // namespace bromide::rt
