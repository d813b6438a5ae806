#include "ckptfs/history/request_context.h"
#include "ckptfs/store/scan.h"
#include "history/tree/pairs.h"

namespace ckptfs::history {
namespace {

using Kind = Difference::Kind;

Result<std::optional<Difference::Tensors>> compare_tensors(store::FileReader& old_bytes,
                                                           store::FileReader& new_bytes) {
  const formats::Scanner before = TRY(scan(old_bytes));
  if (!before.names_tensors()) return std::nullopt;
  const formats::Scanner after = TRY(scan(new_bytes));
  if (!after.names_tensors()) return std::nullopt;
  std::multimap<std::string, const formats::Tensor*> unmatched;
  for (const formats::Tensor& tensor : before.tensors()) unmatched.emplace(tensor.name, &tensor);

  Difference::Tensors tensors;
  for (const formats::Tensor& tensor : after.tensors()) {
    const auto match = unmatched.lower_bound(tensor.name);
    if (match == unmatched.end() || match->first != tensor.name) {
      tensors.added.push_back(tensor.name);
      continue;
    }
    const formats::Tensor& old = *unmatched.extract(match).mapped();
    if (old.size == tensor.size && old.element == tensor.element &&
        TRY(have_same_bytes(old_bytes, old.offset, new_bytes, tensor.offset, tensor.size))) {
      ++tensors.unchanged;
    } else {
      tensors.changed.push_back(tensor.name);
    }
  }
  for (const auto& [name, tensor] : unmatched) tensors.removed.push_back(name);
  return tensors;
}

class Differ {
 public:
  Differ(const RequestContext& command, const OnDifference& found)
      : command_(command), engine_(command.engine), found_(found) {}

  Status compare(const Entry* before, const Entry* after, const std::string& path) {
    TRY(command_.request.progress.keep_going());
    if (before != nullptr && after != nullptr && !same_type(*before, *after)) {
      TRY(compare(before, nullptr, path));
      return compare(nullptr, after, path);
    }
    const Entry& either = before != nullptr ? *before : *after;
    const std::string shown = fs::abridged(either.is_directory() ? path + "/" : path);
    if (before == nullptr || after == nullptr) {
      found_({before != nullptr ? Kind::removed : Kind::added, shown,
              before != nullptr ? before->inode.size : 0,
              after != nullptr ? after->inode.size : 0});
    } else if (!either.is_directory()) {
      return compare_files(*before, *after, path);
    } else if (!path.empty() && !same_ownership(*before, *after)) {
      found_({Kind::attributes, shown});
    }
    return either.is_directory() ? compare_children(before, after, path) : Status();
  }

 private:
  Status compare_children(const Entry* before, const Entry* after, const std::string& path) {
    if (before != nullptr && after != nullptr && !after->live && before->tree.id == after->tree.id)
      return {};
    for (const Entry* side : {before, after}) {
      if (side != nullptr) TRY(command_.access.require_readable(engine_, *side, path));
    }
    return for_each_pair(engine_, before, after, path,
                         [&](const Entry* old, const Entry* now, const std::string& name) {
                           const auto seen = [&](const Entry* one) {
                             return one != nullptr &&
                                            command_.access.may_see(engine_, *one).value_or(false)
                                        ? one
                                        : nullptr;
                           };
                           if (seen(old) == nullptr && seen(now) == nullptr) return Status();
                           return compare(seen(old), seen(now), join_path(path, name));
                         });
  }

  Status compare_files(const Entry& before, const Entry& after, const std::string& path) {
    Difference difference{Kind::changed, fs::abridged(path), before.inode.size, after.inode.size};
    bool same = same_bytes(before, after);
    const bool readable = command_.access.require_readable(engine_, before, path) &&
                          command_.access.require_readable(engine_, after, path);
    if (!same && before.inode.is_file() && readable) {
      const auto old_bytes = TRY(open_bytes(command_.store, before.inode));
      const auto new_bytes = TRY(open_bytes(command_.store, after.inode));
      same = before.inode.size == after.inode.size &&
             TRY(have_same_bytes(*old_bytes, 0, *new_bytes, 0, after.inode.size));
      if (!same) difference.tensors = TRY(compare_tensors(*old_bytes, *new_bytes));
      command_.request.progress.done_bytes += after.inode.size;
    }
    if (same) difference.kind = Kind::attributes;
    if (!same || !same_ownership(before, after)) found_(difference);
    return {};
  }

  const RequestContext& command_;
  kv::Engine& engine_;
  const OnDifference& found_;
};

}  // namespace

Status diff(const Request& request, const std::string& from, const std::string& to,
            const OnDifference& found) {
  RequestContext command(request);
  const Entry before = TRY(command.resolve(from)).root;
  const Entry after = to.empty() ? TRY(command.live_directory()) : TRY(command.resolve(to)).root;
  return Differ(command, found).compare(&before, &after, "");
}

}  // namespace ckptfs::history
