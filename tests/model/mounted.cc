#include "mounted.h"

#include <algorithm>

#include "ckptfs/history/inspect.h"

namespace ckptfs::test {

Mounted::Mounted(Machine& machine, const std::string& folder) : machine_(machine) {
  volume::Config config{
      .path = folder, .purpose = "open for a test", .disk = &machine, .tells_checkpoints = false};
  config.store = {.pack_size = 2 * kMiB, .cache_size = 2 * kMiB, .collect_in_background = false};
  config.filesystem = {.log_interval = std::chrono::hours(1), .processes = &processes_};
  config.restores_database = true;
  config.database_memory = 3 * kMiB;

  const auto clock = [this] {
    Timestamp time = wall_time();
    time.seconds += skipped_seconds_;
    return time;
  };
  config.history = {.background = false, .clock = clock, .processes = &processes_, .uptime = clock};
  volume_ = must(volume::Volume::open(config));
}

InodeId Mounted::id_of(const std::string& path) {
  return path.empty() ? fs::kRoot : must(files().lookup(place_of(path))).id;
}

fs::Place Mounted::place_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return {id_of(path.substr(0, slash)), path.substr(slash + 1)};
}

void Mounted::let_time_pass(int64_t seconds) {
  skipped_seconds_ += seconds;
  must(history().tick());
  must(history().keep_space(progress_));
}

Status Mounted::collect() {
  TRY(volume_->free_garbage(progress_));

  TRY(volume_->store().collect(false, progress_));
  (void)volume_->database()->renew_backup();  // As gc does.
  return {};
}

Model Mounted::read_everything() {
  Model model;
  std::map<InodeId, std::shared_ptr<std::string>> linked;
  read_into(model.live, fs::kRoot, "", linked);
  for (const history::VersionInfo& snapshot : must(history::list_snapshots(about_root()))) {
    read_into(model.snapshots[snapshot.name], id_of(Model::place_of_snapshot(snapshot.name)), "",
              linked);
  }
  for (const history::VersionInfo& removal : removals()) {
    for (const auto& [path, bytes] : read_removal(removal)) {
      if (Model::is_note(path)) model.trash[Model::name_of(path)] = bytes;
    }
  }
  return model;
}

std::vector<history::VersionInfo> Mounted::removals() {
  std::vector<history::VersionInfo> all;
  must(history::list_removed(about_root(),
                             [&](history::VersionInfo one) { all.push_back(std::move(one)); }));
  std::ranges::sort(all, std::greater(), &history::VersionInfo::time);
  return all;
}

Model::Tree Mounted::read_removal(const history::VersionInfo& removal) {
  const std::string path = "/" + removal.path;
  const InodeId id = id_of("/" + removal.location);
  Model::Tree tree = {{path, nullptr}};
  std::map<InodeId, std::shared_ptr<std::string>> linked;
  if (S_ISDIR(must(files().attributes(id)).mode)) {
    read_into(tree, id, path, linked);
  } else {
    tree[path] = std::make_shared<std::string>(
        read_all(must(files().open(kWriter, id, {})).handle->bytes()));
  }
  return tree;
}

void Mounted::read_into(Model::Tree& tree, InodeId directory, const std::string& path,
                        std::map<InodeId, std::shared_ptr<std::string>>& linked) {
  for (const fs::DirectoryEntry& entry : must(files().list(directory, 0, 1000))) {
    if (entry.name == "." || entry.name == "..") continue;
    const InodeId id = must(files().lookup({directory, entry.name})).id;
    std::shared_ptr<std::string>& bytes = linked[id];
    if (S_ISDIR(entry.type)) {
      read_into(tree, id, path + "/" + entry.name, linked);
    } else if (!bytes) {
      bytes = std::make_shared<std::string>(
          read_all(must(files().open(kWriter, id, {})).handle->bytes()));
    }
    tree[path + "/" + entry.name] = bytes;
  }
}

std::vector<std::string> Mounted::problems() {
  must(files().sync());
  fs::Audit audit = must(fs::audit(volume_->records()));
  must(history::audit_trees(volume_->records(), audit));
  const std::unique_ptr<store::Inspector> inspector = volume_->store().inspector();
  for (const auto& [id, count] : audit.content_references) {
    const Status sound = inspector->verify(must(volume_->store().content(id)), true, progress_);
    if (!sound) audit.problems.push_back(sound.error().message);
  }
  for (std::string& problem : must(inspector->audit(audit.content_references))) {
    audit.problems.push_back(std::move(problem));
  }
  return audit.problems;
}

uint64_t Mounted::bytes_saved_by_deltas() {
  fs::Audit audit = must(fs::audit(volume_->records()));
  must(history::audit_trees(volume_->records(), audit));
  const std::unique_ptr<store::Inspector> inspector = volume_->store().inspector();
  uint64_t saved = 0;
  for (const auto& [id, count] : audit.content_references) {
    const store::Usage usage = must(inspector->measure(must(volume_->store().content(id))));
    saved += usage.compressed_bytes - usage.stored_bytes;
  }
  return saved;
}

std::vector<std::string> Mounted::delete_everything() {
  const Model model = read_everything();
  for (const auto& [name, tree] : model.snapshots)
    must(history::delete_snapshot(about_root(), name));
  // What is in a directory comes before it.
  for (const auto& [path, bytes] :
       std::vector<Model::Tree::value_type>(model.live.rbegin(), model.live.rend())) {
    must(bytes ? files().unlink({}, place_of(path)) : files().remove_directory(place_of(path)));
  }
  must(history::prune(about_root(), true, [](const history::VersionInfo&) {}));
  must(collect());
  must(volume_->store().remove_retired(progress_));
  return must(machine_.list(volume_->folder().packs_path()));
}

}  // namespace ckptfs::test
