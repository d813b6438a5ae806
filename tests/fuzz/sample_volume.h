#pragma once

#include <filesystem>

#include "ckptfs/checkpoints/checkpoints.h"
#include "ckptfs/history/commands.h"
#include "ckptfs/volume/volume.h"
#include "memory_engine.h"
#include "support/data.h"
#include "support/temp_directory.h"
#include "target.h"

namespace ckptfs::fuzz {

// A small volume with some history, which can be put back as it was. Root owns it; others may write
// in "shared" only, and may not look into "private".
class SampleVolume {
 public:
  static constexpr std::string_view kSecret = "unlisted";  // A name in "private".

  SampleVolume() {
    open();
    fill();
    must(volume_->records().sync());
    sample_ = engine_->records();
    std::filesystem::copy(volume_->folder().packs_path(), directory_ / "packs");
    reset();
    sample_ = engine_->records();
  }

  volume::Volume& volume() { return *volume_; }

  history::History& history() { return volume_->history(); }

  bool has_changed() {
    must(volume_->records().sync());
    return engine_->records() != sample_;
  }

  void reset() {
    const std::string packs = volume_->folder().packs_path();

    must(volume::Volume::close(std::move(volume_)));
    std::filesystem::remove_all(packs);
    std::filesystem::copy(directory_ / "packs", packs);
    open();
  }

  InodeId id_of(const std::string& path) {
    InodeId id = fs::kRoot;
    for (const auto& name : std::filesystem::path(path)) id = must(files().lookup({id, name})).id;
    return id;
  }

 private:
  fs::Filesystem& files() { return history().filesystem(); }

  void open() {
    volume::Config config{.path = directory_ / "store", .purpose = "open to fuzz"};
    config.store = {.pack_size = 2 * kMiB, .collect_in_background = false};
    config.open_engine = [this](Health&) {
      auto engine = std::make_unique<MemoryEngine>(sample_);
      engine_ = engine.get();
      return engine;
    };

    // Far enough ahead for every directory to have settled, and never moving.
    const auto clock = [] { return Timestamp{4000000000}; };
    config.history = {.background = false, .clock = clock, .uptime = clock};
    volume_ = must(volume::Volume::open(config));
  }

  InodeId make(InodeId directory, const std::string& name, const fs::NewNode& node) {
    return must(files().make({}, {directory, name}, node)).id;
  }

  InodeId save(InodeId directory, const std::string& name, const std::string& bytes) {
    const fs::Opened file = must(files().create({}, {directory, name}, 0644));
    must(file.handle->write({}, 0, bytes_of(bytes)));
    must(file.handle->flush({}));
    must(file.handle->release());
    return file.attributes.id;
  }

  void snapshot(InodeId directory) {
    Progress progress;
    must(history::create_snapshot({history(), {}, directory, "", progress}, "best"));
  }

  void fill() {
    const InodeId run = make(fs::kRoot, "run", {S_IFDIR | 0755});
    make(fs::kRoot, "shared", {S_IFDIR | 0777});
    const InodeId hidden = make(fs::kRoot, "private", {S_IFDIR | 0700});
    save(hidden, std::string(kSecret), "1");
    snapshot(hidden);

    const InodeId notes = save(run, "notes", "one");
    must(files().set_xattr(notes, "user.a", "1", fs::XattrMode::either));
    must(files().link(notes, {run, "twin"}));
    make(run, "link", {S_IFLNK | 0777, 0, "notes"});
    const std::string weights = test::random_weights(17000, 1);
    const InodeId first = make(run, "step-1", {S_IFDIR | 0755});
    save(first, "model.safetensors", test::safetensors_file({weights}));
    snapshot(run);

    const InodeId second = make(run, "step-2", {S_IFDIR | 0755});
    save(second, "model.safetensors", test::safetensors_file({test::trained(weights, 2)}));
    const InodeId gone = make(run, "gone", {S_IFDIR | 0755});
    snapshot(gone);
    must(files().remove_directory({run, "gone"}));
    must(history().tick());

    // Something for `heal` to do.
    const InodeId third = make(run, "step-3", {S_IFDIR | 0755});
    save(third, "model.safetensors", test::safetensors_file({weights}).substr(0, 500));
    save(run, "latest", "step-3");
  }

  const test::TempDirectory directory_;
  Records sample_;
  MemoryEngine* engine_ = nullptr;
  std::unique_ptr<volume::Volume> volume_;
};

}  // namespace ckptfs::fuzz
