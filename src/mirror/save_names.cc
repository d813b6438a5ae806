#include "save_names.h"

#include <fmt/ranges.h>

#include "ckptfs/conventions/names.h"
#include "plain_tree.h"

namespace ckptfs::mirror {

namespace {

using conventions::Kind;

constexpr int kLevels = 3;  // Of directories within one checkpoint.

}  // namespace

bool is_log(std::string_view path) { return conventions::kind_of(name_of(path)) == Kind::log; }

bool is_named_for_tensors(std::string_view path) {
  return conventions::may_hold_tensors(conventions::kind_of(name_of(path)));
}

bool is_named_as_a_member(std::string_view path) {
  const std::string_view name = name_of(path);
  return !is_log(path) &&
         (is_named_for_tensors(path) || conventions::part_of(name) ||
          conventions::is_companion_name(name) || conventions::suggests_closing(name) ||
          conventions::kind_of(name) == Kind::closing);
}

bool is_temporary(std::string_view path) {
  if (conventions::kind_of(name_of(path)) == Kind::download) return true;
  if (conventions::final_name(name_of(path))) return true;
  path = parent_of(path);
  for (int level = 0; level < kLevels && !path.empty(); ++level, path = parent_of(path)) {
    const std::string_view name = name_of(path);
    const bool is_numbered = is_numbered_directory(path);
    if (conventions::final_name(name))
      return is_numbered || !conventions::may_be_scratch_folder(name);
    if (is_numbered) break;
  }
  return false;
}

bool is_numbered_directory(std::string_view path) {
  const std::string name = conventions::final_of(name_of(path));
  return !conventions::part_of(name) && (conventions::is_numbered_name(name) ||
                                         conventions::numbering_of_directory(name).order.size() >
                                             conventions::numbering_of(name).order.size());
}

std::string save_key(std::string_view path, bool has_tensors) {
  if (is_log(path)) return std::string(path);
  const std::string_view name = name_of(path);
  const std::string_view parent = parent_of(path);
  std::string_view numbered;
  std::string_view above = parent;
  for (int level = 0; level < kLevels && !above.empty(); ++level, above = parent_of(above)) {
    if (numbered.empty() && is_numbered_directory(above)) numbered = above;
  }
  // A directory that is merely numbered may be a run, which has a series of its own.
  const std::vector<uint64_t> order = conventions::numbering_of(name).order;
  if (!order.empty() && !conventions::is_step_name(name_of(numbered)))
    return fmt::format("{}//{}", parent, fmt::join(order, " "));
  if (!numbered.empty()) return std::string(numbered) + "/";
  if (has_tensors && !conventions::is_standalone_name(name)) return std::string(parent) + "/";
  return std::string(path);
}

bool is_key_of_a_step(std::string_view key) {
  return key.find("//") != key.npos ||
         (key.ends_with('/') && is_numbered_directory(parent_of(key)));
}

}  // namespace ckptfs::mirror
