#include <algorithm>

#include "heal_plan.h"
#include "latest.h"
#include "records.h"
#include "tree.h"

namespace ckptfs::history {
namespace {

constexpr size_t kMaxPointerSize = 4 * kKiB;

Result<std::string> text_in(Parts& parts, const Entry& pointer) {
  if (!pointer.inode.is_file()) return pointer.inode.symlink_target;
  return joined(TRY(TRY(open_bytes(parts.store, pointer.inode))->read(0, kMaxPointerSize)));
}

// The last name of the path on its first line, which TensorFlow puts in quotes.
std::string target_of(std::string_view text) {
  text = text.substr(0, text.find('\n'));
  while (!text.empty() && std::string_view("\"/ \r").find(text.back()) != text.npos)
    text.remove_suffix(1);
  return std::string(text.substr(text.find_last_of("\"/") + 1));
}

// Megatron's has the step alone.
bool names(const std::string& target, const Checkpoint& checkpoint) {
  const std::vector<uint64_t>& order = checkpoint.numbering.order;
  return target == checkpoint.name || (!order.empty() && target == std::to_string(order[0]));
}

bool names_one_of(const std::string& target, const Survey& survey) {
  return std::any_of(survey.checkpoints.begin(), survey.checkpoints.end(),
                     [&](const Checkpoint& checkpoint) { return names(target, checkpoint); });
}

// A pointer stays within its series, or if that is not known, among those that have steps.
Survey candidates(const std::string& target, const Survey& going, const Survey& after) {
  const auto named = std::find_if(going.checkpoints.begin(), going.checkpoints.end(),
                                  [&](const Checkpoint& one) { return names(target, one); });
  Survey alike = after;
  std::erase_if(alike.checkpoints, [&](const Checkpoint& one) {
    if (named == going.checkpoints.end()) return one.numbering.order.empty();
    return one.numbering.series != named->numbering.series;
  });
  return newest_complete(alike) != nullptr ? alike : after;
}

Result<Repointing> written_afresh(Parts& parts, const Entry& pointer, const Checkpoint& target) {
  Repointing repointing{pointer, pointer};
  fs::Inode& inode = repointing.replacement->inode;
  inode.take_bytes_of({.modified = wall_time()});
  if (!inode.is_file()) {
    inode.symlink_target.replace(inode.symlink_target.rfind(target_of(inode.symlink_target)),
                                 std::string::npos, target.name);
    return repointing;
  }
  std::string text = target.name;
  if (pointer.name() == "checkpoint")
    text = fmt::format("model_checkpoint_path: \"{}\"\n", target.name);
  if (pointer.name().ends_with(".txt") && !target.numbering.order.empty())
    text = std::to_string(target.numbering.order[0]);
  const std::shared_ptr<store::Draft> draft = TRY(parts.store.draft(nullptr));
  TRY(draft->write(0, bytes_of(text)));
  repointing.new_content = TRY(draft->seal());
  inode.content = repointing.new_content->id();
  inode.size = inode.data_bytes = text.size();
  return repointing;
}

// As it last was when it named the checkpoint to resume from, or else written to name that.
Result<Repointing> repoint(Parts& parts, InodeId directory, const Entry& pointer,
                           const Survey& after) {
  const Checkpoint* newest = newest_complete(after);
  if (newest == nullptr) return Repointing{pointer};
  const std::vector<Kept> versions = TRY(list_kept(parts.engine, kv::Table::version, directory));
  for (auto version = versions.rbegin(); version != versions.rend(); ++version) {
    const std::optional<Entry> then =
        TRY(find_in(parts.engine, version->root.tree, pointer.name()));
    if (!then || then->is_directory() || then->inode.unfinished) continue;
    if (names(target_of(TRY(text_in(parts, *then))), *newest)) return Repointing{pointer, then};
  }
  return written_afresh(parts, pointer, *newest);
}

}  // namespace

Result<std::vector<Repointing>> plan_pointers(Parts& parts, InodeId directory, const Survey& now,
                                              const std::vector<Repair>& repairs) {
  Survey after = now;
  Survey going;
  for (const Repair& repair : repairs) {
    const auto same = [&](const Checkpoint& one) { return one.name == repair.broken.name; };
    if (repair.healing.action == Healing::Action::removed) {
      going.checkpoints.push_back(repair.broken);
      std::erase_if(after.checkpoints, same);
      if (repair.displaced) after.checkpoints.push_back(repair.displaced->checkpoint);
    } else if (repair.earlier) {
      std::find_if(after.checkpoints.begin(), after.checkpoints.end(), same)->state =
          State::complete;
    }
  }
  std::vector<Repointing> repointings;
  for (const Entry& pointer : now.pointers) {
    if (now.checkpoints.empty() || parts.live.writing(pointer.inode.id) != fs::Writing::no)
      continue;
    const std::string target = target_of(TRY(text_in(parts, pointer)));
    const bool torn = pointer.inode.is_file() && (target.empty() || pointer.inode.unfinished);
    const bool dangles = names_one_of(target, going) && !names_one_of(target, after);
    if (dangles || (torn && newest_complete(after) != nullptr)) {
      repointings.push_back(
          TRY(repoint(parts, directory, pointer, candidates(target, going, after))));
    }
  }
  return repointings;
}

}  // namespace ckptfs::history
