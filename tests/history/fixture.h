#pragma once

#include "ckptfs/history/commands.h"
#include "ckptfs/history/inspect.h"
#include "ckptfs/history/records.h"
#include "support/data.h"
#include "support/test_volume.h"

namespace ckptfs::test {

// History with no thread of its own, on a clock that the test moves.
class HistoryTest : public VolumeTest {
 protected:
  HistoryTest() {
    config_.tells_history = true;
    config_.history.clock = [this] {
      Timestamp time = wall_time();
      time.seconds += skipped_seconds_ + jumped_seconds_;
      return time;
    };
    config_.history.uptime = [this] {
      Timestamp time = uptime();
      time.seconds += skipped_seconds_;
      return time;
    };
    reopen();
  }
  ~HistoryTest() override { volume_.reset(); }

  history::History& history() { return volume_->history(); }

  fs::Filesystem& files() override { return history().filesystem(); }

  Status audit_more(fs::Audit& audit) override {
    return history::audit_trees(volume_->records(), audit);
  }

  // Every change so far is then old enough for its directory to settle.
  void pass(int64_t seconds = 10) {
    skipped_seconds_ += seconds;
    must(history().tick());
    must(history().keep_space(progress_));
    if (volume_->folder().is_shared())
      must(volume_->free_garbage(progress_));  // There, a tick seldom does.
  }

  history::Request about(const std::string& path, const fs::Caller& caller = {}) {
    return {history(), caller, id_of(path), "", progress_};
  }

  void set_policy(const std::string& path, const history::PolicyFields& fields) {
    must(history::set_policy(about(path), {.fields = fields, .force = true}));
  }

  std::vector<std::string> versions(const std::string& path) {
    std::vector<std::string> numbers;
    for (const auto& version : must(history::list_versions(about(path))))
      numbers.push_back(version.name);
    return numbers;
  }

  static std::string model(uint64_t seed) {
    return safetensors_file({random_weights(20000, seed)});
  }

  int64_t skipped_seconds_ = 0;
  int64_t jumped_seconds_ = 0;  // By the wall clock alone.
  Progress progress_;
};

using Names = std::vector<std::string>;

}  // namespace ckptfs::test
