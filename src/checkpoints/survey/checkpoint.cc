#include "checkpoint.h"

#include "ckptfs/conventions/weights.h"

namespace ckptfs::checkpoints {
namespace {

std::string text_of(Timestamp time) {
  return fmt::format("{}.{:09}", time.seconds, time.nanoseconds);
}

}  // namespace

File::File(std::string its_path, Entry its_entry)
    : path(std::move(its_path)),
      entry(std::move(its_entry)),
      kind(conventions::kind_of(name())),
      temporary(conventions::final_name(name()).has_value()) {}

bool Checkpoint::holds_tensors() const {
  return any_file([](const File& file) { return file.state.holds_tensors; });
}

std::string thinned_mark(const fs::Inode& file) {
  return text_of(file.modified) + " " + text_of(file.origin.written);
}

bool Checkpoint::has_an_optimizer() const {
  return any_file([&](const File& file) {
    return file.tensors && conventions::is_optimizer_path(inner_path(file));
  });
}

bool Checkpoint::is_thinned() const {
  const auto is_marked = [](const File& file) {
    const auto mark = file.entry.xattrs.find(kThinnedAttribute);
    // The first time outlasts `cp -a`, and the second `touch`.
    return mark != file.entry.xattrs.end() &&
           (mark->second.starts_with(text_of(file.inode().modified) + " ") ||
            mark->second.ends_with(" " + text_of(file.origin().written)));
  };
  const auto is_newer = [&](const File& file) {
    return file.tensors && (file.is_broken() || (file.is_member() && !is_marked(file)));
  };
  return any_file(is_marked) && !any_file(is_newer) && !has_an_optimizer();
}

bool Checkpoint::is_a_step() const {
  return conventions::is_step_name(directory ? directory->name() : load_path);
}

bool Checkpoint::is_overwritten() const {
  return any_file([](const File& file) { return file.tensors && file.inode().overwrote; });
}

bool Checkpoint::ends_with_loss_of(const fs::Inode& inode) const {
  return may_hold_tensors(inode) || inode.is_directory() ||
         any_file([](const File& file) { return file.is_member() && file.kind == Kind::closing; });
}

bool Checkpoint::is_closed_by(const File& file) const {
  return !file.tensors && conventions::suggests_closing(file.name()) &&
         !any_file([&](const File& other) {
           return other.is_member() && other.tensors && other.begun() > file.begun();
         });
}

bool Checkpoint::is_in_series_with(const Checkpoint& other) const {
  return numbering.series == other.numbering.series ||
         std::ranges::any_of(patterns, [&](auto& one) { return other.patterns.contains(one); });
}

std::string Checkpoint::marker_name() const {
  if (!directory) return conventions::marker_of(name.substr(0, name.rfind('.')));
  return conventions::marker_of(name.empty() ? directory->name() : name);
}

std::string Checkpoint::inner_path(const File& file) const {
  if (!directory || name.empty()) return file.path;
  return file.path.starts_with(name + "/") ? file.path.substr(name.size() + 1) : "../" + file.path;
}

Timestamp Checkpoint::begun() const {
  std::optional<Timestamp> first;
  for (const File& file : files) {
    if (file.is_member()) first = std::min(first.value_or(file.begun()), file.begun());
  }
  return first.value_or(directory ? directory->inode.origin.begun : Timestamp());
}

Timestamp Checkpoint::written() const {
  Timestamp last = begun();
  for (const File& file : files) {
    if (file.is_member()) last = std::max(last, file.written());
  }
  return last;
}

Timestamp Checkpoint::modified() const {
  std::optional<Timestamp> last;
  for (const File& file : files) {
    if (file.is_member()) last = std::max(last.value_or(Timestamp()), file.inode().modified);
  }
  return last.value_or(directory ? directory->inode.modified : Timestamp());
}

Result<bool> is_unchanged(kv::Reader& records, const Checkpoint& checkpoint) {
  std::vector<const fs::Inode*> seen;
  if (checkpoint.directory) seen.push_back(&checkpoint.directory->inode);
  for (const File& file : checkpoint.files) seen.push_back(&file.inode());
  for (const fs::Inode* inode : seen) {
    const fs::Inode now = TRY(fs::load_inode(records, inode->id));
    if (now.content != inode->content || now.entries != inode->entries || now.names != inode->names)
      return false;
  }
  return true;
}

bool share_a_process(const Checkpoint& one, const Checkpoint& other) {
  std::set<WriterId> writers;
  for (const File& file : one.files) {
    if (file.is_member() && is_process(file.writer())) writers.insert(file.writer());
  }
  return other.any_file(
      [&](const File& file) { return file.is_member() && writers.contains(file.writer()); });
}

uint64_t fingerprint_of(const Checkpoint& checkpoint) {
  uint64_t sum = 0;
  for (const File& file : checkpoint.files) {
    WireWriter identity;
    identity.varint(file.inode().id.value).varint(file.inode().content.value).raw(file.path);
    sum += fast_hash(bytes_of(identity.take()));
  }
  return sum;
}

}  // namespace ckptfs::checkpoints
