#pragma once

#include <map>

#include "ckptfs/fs/audit.h"
#include "ckptfs/volume/volume.h"
#include "support/expect.h"
#include "support/faulty_disk.h"
#include "support/memory_database.h"
#include "support/temp_directory.h"

namespace ckptfs::test {

// Thread N belongs to process N, unless it is listed.
class FakeProcesses final : public fs::Processes {
 public:
  pid_t process_of(pid_t thread) override {
    return threads.contains(thread) ? threads.at(thread) : thread;
  }
  std::vector<gid_t> groups_of(pid_t /*thread*/) override { return {}; }
  Closer examine_closer(pid_t thread) override {
    return {process_of(thread), process_of(thread) == killed};
  }

  std::map<pid_t, pid_t> threads;
  std::atomic<pid_t> killed = -1;
};

constexpr fs::Caller kWriter{.thread = 100};

std::string read_all(store::FileReader& file);
void write_all(store::FileWriter& file, uint64_t offset, std::string_view bytes);

// A real store in a temporary folder, with small packs and no background collection. Paths are
// relative to its root. Each test ends by checking that all counts in the store are right.
class VolumeTest : public ::testing::Test {
 protected:
  explicit VolumeTest(bool shared = tests_a_shared_engine());
  void TearDown() override;

  Result<std::unique_ptr<volume::Volume>> try_to_open(const std::string& path);
  std::unique_ptr<volume::Volume> open_volume(const std::string& path) {
    return must(try_to_open(path));
  }
  void reopen();
  // Goes on with a copy of the store as it is on disk now, as if the process had been killed.
  // Whatever the test still holds of the old volume must be gone by its end.
  void crash();

  fs::LiveFilesystem& tree() { return volume_->live(); }
  virtual fs::Filesystem& files() { return tree(); }  // What the helpers below go through.
  virtual Status audit_more(fs::Audit& /*audit*/) { return {}; }
  store::Store& store() { return volume_->store(); }

  InodeId id_of(const std::string& path);
  fs::Place place_of(const std::string& path);
  fs::Attributes stat(const std::string& path) { return must(files().attributes(id_of(path))); }
  bool exists(const std::string& path) { return files().lookup(place_of(path)).has_value(); }
  void mkdir(const std::string& path);

  // Creates or truncates.
  std::unique_ptr<fs::Handle> start_writing(const std::string& path);
  void save(const std::string& path, std::string_view bytes);
  std::string load(const std::string& path);
  static void write(fs::Handle& handle, uint64_t offset, std::string_view bytes);
  static void close(std::unique_ptr<fs::Handle> handle);

  store::Collected collect();
  std::string packs_path() const;
  uint64_t pack_bytes() const { return bytes_in(packs_path()); }
  // What the database has been given. Its other files change whenever it compacts.
  uint64_t logged_bytes() const { return bytes_in(volume_->folder().database_path(), ".log"); }
  // Leaves this much room for packs, after those that are on their way.
  void limit_space(uint64_t bytes);
  std::vector<std::string> pack_paths();

  TempDirectory directory_;
  FaultyDisk disk_;
  FakeProcesses processes_;
  volume::Config config_;
  std::string path_ = directory_ / "store";
  std::vector<std::unique_ptr<volume::Volume>> crashed_;
  std::unique_ptr<volume::Volume> volume_;
};

}  // namespace ckptfs::test
