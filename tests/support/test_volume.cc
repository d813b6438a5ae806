#include "support/test_volume.h"

#include <algorithm>

namespace ckptfs::test {

std::string read_all(store::Draft& draft) {
  std::string bytes;
  while (bytes.size() < draft.size()) {
    for (const SharedBytes& part : must(draft.read(bytes.size(), kMiB)))
      bytes += text_of(part.bytes);
  }
  return bytes;
}

void write_all(store::Draft& draft, uint64_t offset, std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += kMiB) {
    must(draft.write(offset + at, bytes_of(bytes.substr(at, kMiB))));
  }
}

VolumeTest::VolumeTest(bool shared) {
  if (shared) {
    settings_.bucket.url = directory_ / "blobs";
    std::filesystem::create_directories(settings_.bucket.url + "/packs");
    settings_.sharing = {.database = "postgres://",
                         .membership = {.may_lead = true, .lease = std::chrono::seconds(3)},
                         .open_database = empty_database()};
  }
  settings_.store.pack_size = 4 * kMiB;
  settings_.store.cache_size = 8 * kMiB;
  settings_.store.collect_in_background = false;
  settings_.filesystem.log_interval = std::chrono::hours(1);
  settings_.filesystem.processes = &processes_;
  settings_.backup_delay.reset();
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

std::unique_ptr<fs::Volume> VolumeTest::open_volume(const std::string& path) {
  auto folder = must(store::Folder::open(disk_, path, store::Folder::Want::either));
  return must(fs::Volume::open(disk_, std::move(folder), "open for a test", settings_));
}

void VolumeTest::reopen() {
  volume_.reset();
  volume_ = open_volume(path_);
}

std::string VolumeTest::packs_path() const {
  return volume_->shared() ? settings_.bucket.url + "/packs" : volume_->folder().packs_path();
}

void VolumeTest::crash() {
  const std::string copy = directory_ / fmt::format("crash-{}", crashed_.size());
  std::filesystem::create_directory(copy);
  // The metadata first, so that whatever packs it names are whole.
  for (const char* name : {"/format.json", "/metadata", "/packs"}) {
    // Of a shared store, another mount sees just what a crash would leave.
    if (!volume_->shared()) std::filesystem::copy(path_ + name, copy + name);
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
  if (volume_->shared()) must(tree().tidy(fs::Tidying::all_orphans, progress));
  return must(store().collect(false, progress));
}

std::vector<std::string> VolumeTest::pack_paths() {
  std::vector<std::string> paths = must(disk_.list(packs_path()));
  for (std::string& path : paths) path.insert(0, packs_path() + "/");
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace ckptfs::test
