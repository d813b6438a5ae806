#include "parts.h"

namespace ckptfs::checkpoints {
namespace {

history::Settings sparing_last_saves(history::Settings settings, Writers& writers,
                                     FileStates& files) {
  settings.needed_versions = [&](history::Parts& parts, InodeId directory, bool space_is_short) {
    return needed_versions({parts, writers, files}, directory, space_is_short);
  };
  return settings;
}

}  // namespace

Checkpoints::Parts::Parts(fs::Volume& volume, const history::Settings& settings, bool auto_heal)
    : heals_by_itself(auto_heal && settings.background),
      writers(volume.records(), volume.peers(), *settings.processes),
      files(volume.store()),
      acts(volume.records()),
      history(volume, sparing_last_saves(settings, writers, files)),
      context{history.parts(), writers, files},
      recorder(context) {
  if (settings.background) auto_healer.emplace(context, recorder, acts, auto_heal);
}

Checkpoints::Checkpoints(fs::Volume& volume, const history::Settings& settings, bool auto_heal)
    : parts_(std::make_unique<Parts>(volume, settings, auto_heal)) {
  parts_->watcher = make_watcher(*parts_);
  volume.filesystem().set_save_watcher(parts_->watcher.get());
}

Checkpoints::~Checkpoints() { parts_->context.history.live.set_save_watcher(nullptr); }

history::History& Checkpoints::history() { return parts_->history; }
bool Checkpoints::heals_by_itself() const { return parts_->heals_by_itself; }
Acts Checkpoints::acts() const { return parts_->acts.acts(); }

std::string_view describe(State state) {
  constexpr std::array kNames = {"complete", "saving", "unfinished", "damaged", "doubtful"};
  return kNames.at(static_cast<size_t>(state));
}

std::string_view describe(Healing::Action action) {
  constexpr std::array kNames = {"restored", "removed", "repointed", "left"};
  return kNames.at(static_cast<size_t>(action));
}

}  // namespace ckptfs::checkpoints
