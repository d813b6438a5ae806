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

Checkpoints::Parts::Parts(const history::Backing& backing, const history::Settings& settings,
                          bool auto_heal)
    : heals_by_itself(auto_heal && settings.background),
      writers(backing.engine, backing.coordinator, *settings.processes),
      files(backing.store),
      acts(backing.engine),
      history(backing, sparing_last_saves(settings, writers, files)),
      context{history.parts(), writers, files},
      recorder(context) {}

Checkpoints::Checkpoints(const history::Backing& backing, const history::Settings& settings,
                         bool auto_heal)
    : parts_(std::make_unique<Parts>(backing, settings, auto_heal)) {}

Checkpoints::~Checkpoints() = default;

void Checkpoints::start() {
  history().start();
  if (parts_->context.history.settings.background)
    parts_->auto_healer.emplace(parts_->context, parts_->recorder, parts_->acts,
                                parts_->heals_by_itself);
}

void Checkpoints::stop() {
  parts_->auto_healer.reset();
  history().stop();
}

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
