#include "runtime/cache/disk_cache.hpp"

#include <sys/resource.h>

#include <csignal>

#include "fixtures.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;
using detail::runtime::digest;
using detail::runtime::DiskCache;

class CacheFolder : public testing::Test {
 protected:
  /// Computes on a new device, as a new process would, and gives the number of compilations.
  static std::int64_t run(const char* toolchain = "one") {
    const DeviceScope scope(FaultyDevice({.toolchain = toolchain}).device);
    reset_stats();
    if ((tensor<int>({20}) + 22).item() != 42) throw InternalError("a wrong result");
    EXPECT_EQ(stats().kernels_compiled + stats().disk_cache_hits, 1);
    return stats().kernels_compiled;
  }

  /// Makes writes past 100 bytes fail, as on a full disk, or end the process there.
  static void limit_file_size(bool fatal) {
    std::signal(SIGXFSZ, fatal ? [](int) { raise(SIGKILL); } : SIG_IGN);
    const rlimit limit{100, 100};
    setrlimit(RLIMIT_FSIZE, &limit);
  }

  TemporaryFolder folder;
  VariableScope variable{"KILN_CACHE_DIR", folder.path()};
};

TEST_F(CacheFolder, ServesASecondRunButNotAnotherCompiler) {
  EXPECT_EQ(run(), 1);
  EXPECT_EQ(run(), 0);
  EXPECT_EQ(run("another"), 1);
  EXPECT_EQ(run(), 0);
}

TEST_F(CacheFolder, IsPrivateAndUnderXdgByDefault) {
  const VariableScope unset("KILN_CACHE_DIR", std::nullopt);
  const VariableScope xdg("XDG_CACHE_HOME", folder.path() / "new");
  EXPECT_EQ(run(), 1);
  EXPECT_EQ(run(), 0);
  EXPECT_EQ(fs::status(folder.path() / "new" / "kiln").permissions(), fs::perms::owner_all);
}

TEST_F(CacheFolder, TakesADamagedEntryForAMissAndRepairsIt) {
  run();
  const fs::path entry = folder.files().at(0);
  const std::string whole = read_file(entry);
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const std::string& damaged : {flipped, whole.substr(0, 40), std::string(), whole + 'x'}) {
    write_file(entry, damaged);
    EXPECT_EQ(run(), 1);
    EXPECT_EQ(run(), 0);
  }
}

TEST_F(CacheFolder, IsNotTrustedIfOthersCanWriteIt) {
  run();
  fs::permissions(folder.path(), fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(run(), 1);
  EXPECT_EQ(run("another"), 1);
  EXPECT_EQ(folder.files().size(), 1U);
}

TEST_F(CacheFolder, ThatIsUnusableIsOnlyAMiss) {
  write_file(folder.path() / "file", "");
  const VariableScope inside_a_file("KILN_CACHE_DIR", folder.path() / "file" / "cache");
  EXPECT_EQ(run(), 1);
  EXPECT_EQ(run(), 1);
}

TEST_F(CacheFolder, OnAFullDiskKeepsNoPartOfAnEntry) {
  EXPECT_EQ(wait_for(start_child([] {
              limit_file_size(false);
              return run() == 1;
            })),
            0);
  EXPECT_THAT(folder.files(), ElementsAre());
}

TEST_F(CacheFolder, IsSharedByEightProcessesAfterOneIsKilledWhileWriting) {
  const int killed = wait_for(start_child([] {
    limit_file_size(true);
    return run() == 1;
  }));
  EXPECT_TRUE(WIFSIGNALED(killed));
  EXPECT_EQ(DiskCache::from_environment().usage().entries, 0);

  std::vector<pid_t> children(8);
  for (pid_t& child : children) child = start_child([] { return run() <= 1; });
  for (const pid_t child : children) EXPECT_EQ(wait_for(child), 0);
  EXPECT_EQ(DiskCache::from_environment().usage().entries, 1);
  EXPECT_EQ(run(), 0);
}

TEST_F(CacheFolder, DropsTheLeastRecentlyUsedAndNothingOfOthers) {
  constexpr std::int64_t capacity = 10'000;
  const DiskCache cache(folder.path(), capacity);
  const std::string binary(1000, 'x');
  write_file(folder.path() / "notes.kernel", binary);
  for (int i = 0; i < 30; ++i) {
    cache.store(digest(std::to_string(i)), binary);
    // The clock of a file system is too coarse to order these by itself.
    for (const fs::path& file : folder.files()) {
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::minutes(1));
    }
    ASSERT_EQ(cache.load(digest(std::string("0"))), binary);
    ASSERT_LE(cache.usage().bytes, capacity);
  }
  EXPECT_EQ(cache.load(digest(std::string("1"))), std::nullopt);
  EXPECT_EQ(cache.load(digest(std::string("29"))), binary);
  cache.shrink_to(0);
  EXPECT_THAT(folder.files(), ElementsAre(folder.path() / "notes.kernel"));
}

}  // namespace
}  // namespace kiln::test
