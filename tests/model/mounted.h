#pragma once

#include "ckptfs/history/commands.h"
#include "machine.h"
#include "model.h"
#include "support/test_volume.h"

namespace ckptfs::test {

// A real store with history on a Machine. An error throws.
class Mounted {
 public:
  Mounted(Machine& machine, const std::string& folder);

  history::History& history() { return volume_->history(); }
  fs::Filesystem& files() { return history().filesystem(); }
  history::Request about(const std::string& path) {
    return {history(), {}, fs::kRoot, path, progress_};
  }
  history::Request about_root() { return {history(), {}, fs::kRoot, "", progress_}; }
  InodeId id_of(const std::string& path);
  fs::Place place_of(const std::string& path);

  void let_time_pass(int64_t seconds);
  void make_deltas() { must(volume_->checkpoints().finish_deltas(progress_)); }
  Status collect();
  Status keep() { return volume_->records().keep(); }

  Model read_everything();

  // Newest first.
  std::vector<history::VersionInfo> removals();
  // By the paths that its entries had.
  Model::Tree read_removal(const history::VersionInfo& removal);
  // Reads all versions and recounts all references, and lists what is wrong.
  std::vector<std::string> problems();
  uint64_t bytes_saved_by_deltas();

  // Returns the packs that are left after that.
  std::vector<std::string> delete_everything();

 private:
  void read_into(Model::Tree& tree, InodeId directory, const std::string& path,
                 std::map<InodeId, std::shared_ptr<std::string>>& linked);

  Machine& machine_;
  FakeProcesses processes_;
  Progress progress_;
  int64_t skipped_seconds_ = 0;
  std::unique_ptr<volume::Volume> volume_;
};

}  // namespace ckptfs::test
