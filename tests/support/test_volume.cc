#include "support/test_volume.h"

#include <algorithm>

#include "support/files.h"

namespace ckptfs::test {

std::string read_all(store::FileReader& file) {
  std::string bytes;
  while (bytes.size() < file.size()) {
    for (const SharedBytes& part : must(file.read(bytes.size(), kMiB)))
      bytes += text_of(part.bytes);
  }
  return bytes;
}

void write_all(store::FileWriter& file, uint64_t offset, std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += kMiB) {
    must(file.write(offset + at, bytes_of(bytes.substr(at, kMiB))));
  }
}

VolumeTest::VolumeTest(bool shared) {
  if (shared) {
    config_.bucket.url = directory_ / "blobs";
    config_.bucket.patience = std::chrono::seconds(1);
    std::filesystem::create_directories(config_.bucket.url + "/packs");
    config_.sharing = {.database = "postgres://",
                       .membership = {.may_lead = true, .lease = std::chrono::seconds(3)},
                       .open_database = empty_database()};
  }
  config_.store.pack_size = 4 * kMiB;
  config_.store.cache_size = 8 * kMiB;
  config_.store.collect_in_background = false;
  config_.filesystem.log_interval = std::chrono::hours(1);
  config_.filesystem.processes = &processes_;
  config_.history = {.background = false, .processes = &processes_};
  config_.tells_history = config_.tells_checkpoints = false;
  config_.purpose = "open for a test";
  config_.disk = &disk_;
  config_.keep_freed = shared ? std::optional(std::chrono::seconds(0)) : std::nullopt;
  reopen();
}

void VolumeTest::TearDown() {
  disk_.set_hook(nullptr);
  reopen();
  must(tree().sync());
  fs::Audit audit = must(fs::audit(volume_->records()));
  must(audit_more(audit));
  EXPECT_EQ(audit.problems, std::vector<std::string>());
  EXPECT_EQ(must(store().inspector()->audit(audit.content_references)), std::vector<std::string>());
}

Result<std::unique_ptr<volume::Volume>> VolumeTest::try_to_open(const std::string& path) {
  volume::Config config = config_;
  config.path = path;
  return volume::Volume::open(config);
}

void VolumeTest::reopen() {
  volume_.reset();
  volume_ = open_volume(path_);
}

std::string VolumeTest::packs_path() const {
  return volume_->folder().is_shared() ? config_.bucket.url + "/packs"
                                       : volume_->folder().packs_path();
}

void VolumeTest::crash() {
  const std::string copy = directory_ / fmt::format("crash-{}", crashed_.size());
  std::filesystem::create_directory(copy);
  // The metadata first, so that whatever packs it names are whole.
  for (const char* name : {"/format.json", "/metadata", "/packs"}) {
    // Of a shared store, another mount sees just what a crash would leave.
    if (!volume_->folder().is_shared()) std::filesystem::copy(path_ + name, copy + name);
  }
  crashed_.push_back(std::move(volume_));
  path_ = copy;
  reopen();
}

InodeId VolumeTest::id_of(const std::string& path) {
  return path.empty() ? fs::kRoot : must(files().lookup(place_of(path))).id;
}

fs::Place VolumeTest::place_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string::npos) return {fs::kRoot, path};
  return {id_of(path.substr(0, slash)), path.substr(slash + 1)};
}

void VolumeTest::mkdir(const std::string& path) {
  must(files().make(kWriter, place_of(path), {.mode = S_IFDIR | 0755}));
}

std::unique_ptr<fs::Handle> VolumeTest::start_writing(const std::string& path) {
  if (!exists(path)) return must(files().create(kWriter, place_of(path), 0644)).handle;
  return must(files().open(kWriter, id_of(path), {.write = true, .truncate = true})).handle;
}

void VolumeTest::write(fs::Handle& handle, uint64_t offset, std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += kMiB) {
    must(handle.write(kWriter, offset + at, bytes_of(bytes.substr(at, kMiB))));
  }
}

void VolumeTest::close(std::unique_ptr<fs::Handle> handle) {
  must(handle->flush(kWriter));
  must(handle->release());
}

void VolumeTest::save(const std::string& path, std::string_view bytes) {
  auto handle = start_writing(path);
  write(*handle, 0, bytes);
  close(std::move(handle));
}

std::string VolumeTest::load(const std::string& path) {
  return read_all(must(files().open(kWriter, id_of(path), {})).handle->bytes());
}

store::Collected VolumeTest::collect() {
  must(tree().sync());
  Progress progress;
  if (volume_->folder().is_shared()) must(volume_->free_garbage(progress));
  return must(store().collect(false, progress));
}

void VolumeTest::limit_space(uint64_t bytes) {
  // The spool and the space that was set aside for the buffer count as free, outside the limit.
  EXPECT_TRUE(eventually([this] {
    must(tree().sync());
    store().trim_spool();
    return store().activity().spooled_bytes == 0 && !std::filesystem::exists(path_ + "/reserve.1");
  }));
  disk_.limit_space(bytes, packs_path());
}

std::vector<std::string> VolumeTest::pack_paths() {
  std::vector<std::string> paths = must(disk_.list(packs_path()));
  for (std::string& path : paths) path.insert(0, packs_path() + "/");
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace ckptfs::test
