#include "seen_files.h"

namespace ckptfs::checkpoints {

SeenFiles::SeenFiles(Handover& handover, std::string prefix)
    : handover_(handover), prefix_(std::move(prefix)) {
  const Handover::Records& records = handover.all_inherited();
  for (auto at = records.lower_bound(prefix_);
       at != records.end() && at->first.starts_with(prefix_); ++at) {
    const ContentId file{WireReader(std::string_view(at->first).substr(prefix_.size())).fixed64()};
    seen_[file].as_a_step = at->second == "s";
  }
}

std::string SeenFiles::key_of(ContentId file) const {
  return WireWriter().raw(prefix_).fixed64(file.value).take();
}

std::vector<ContentId> SeenFiles::files_of(const Checkpoint& checkpoint) {
  std::vector<ContentId> files;
  for (const File& file : checkpoint.files) {
    if (file.is_member() && file.tensors && file.inode().content)
      files.push_back(file.inode().content);
  }
  return files;
}

bool SeenFiles::is_new(const Checkpoint& checkpoint) {
  const std::vector<ContentId> files = files_of(checkpoint);
  bool any_unseen = false;
  bool was_a_step = false;
  for (const ContentId file : files) {
    const auto found = seen_.find(file);
    any_unseen = any_unseen || found == seen_.end();
    if (found == seen_.end()) continue;
    found->second.round = round_;
    was_a_step = was_a_step || found->second.as_a_step;
  }
  return any_unseen || (!files.empty() && checkpoint.is_a_step() && !was_a_step);
}

void SeenFiles::add(const Checkpoint& checkpoint) {
  const bool as_a_step = checkpoint.is_a_step();
  for (const ContentId file : files_of(checkpoint)) {
    Seen& seen = seen_[file];
    seen = {round_, seen.as_a_step || as_a_step};
    handover_.put(key_of(file), seen.as_a_step ? "s" : "-");
  }
}

void SeenFiles::remove(const std::vector<ContentId>& files) {
  for (const ContentId file : files) {
    seen_.erase(file);
    handover_.remove(key_of(file));
  }
}

Status SeenFiles::end_round() {
  if (seen_.size() <= kMaxFiles / 2) return {};
  std::vector<ContentId> gone;
  for (const auto& [file, seen] : seen_) {
    if (seen.round != round_) gone.push_back(file);
  }
  remove(gone);
  if (seen_.size() <= kMaxFiles) return {};
  return fail(Errc::invalid, "there are over {} files of tensors there; name a deeper directory",
              kMaxFiles);
}

}  // namespace ckptfs::checkpoints
