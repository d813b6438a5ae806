#include "shape.h"

namespace ckptfs::checkpoints {
namespace {

// The path less its numbers, and less long runs of hexadecimal digits, which are random.
std::string kind_of(const Checkpoint& checkpoint, const File& file) {
  constexpr size_t kRandomLength = 12;
  const std::string path = checkpoint.inner_path(file);
  std::string kind;
  for (size_t at = 0; at < path.size(); ++at) {
    const size_t end = std::min(path.find_first_not_of("0123456789abcdef", at), path.size());
    const bool sign = path[at] == '-' && kind.ends_with('=');
    if (end - at >= kRandomLength) {
      at = end - 1;
    } else if (!sign && (path[at] < '0' || path[at] > '9') &&
               (path[at] != 'k' || at == 0 || path[at - 1] < '0' || path[at - 1] > '9')) {
      kind += path[at];
    }
  }
  return kind;
}

// A stale shard with a lower number than one that was rewritten. No change of ranks explains it.
const File* skipped_shard(const Checkpoint& checkpoint) {
  std::map<std::string, uint64_t> highest;
  for (const File::Part wanted : {File::Part::member, File::Part::stale}) {
    for (const File& file : checkpoint.files) {
      const auto part =
          file.tensors && file.part == wanted ? conventions::part_of(file.name()) : std::nullopt;
      if (!part) continue;
      uint64_t& number =
          highest[file.path.substr(0, file.path.size() - file.name().size()) + part->shared];
      if (file.is_member()) number = std::max(number, part->number);
      if (part->number < number && !file.is_member()) return &file;
    }
  }
  return nullptr;
}

}  // namespace

void Shape::expect(const Checkpoint& checkpoint, File::Part part, Timestamp up_to) {
  std::optional<Timestamp> first;
  for (const File& file : checkpoint.files) {
    if (file.part == part && file.tensors)
      first = std::min(first.value_or(file.begun()), file.begun());
  }
  for (const File& file : checkpoint.files) {
    if (file.part != part || file.kind == Kind::marker) continue;
    // If the writer is unknown, a file newer than `up_to` was added to the older save afterwards.
    if (!is_process(file.writer()) && file.written() > up_to) continue;
    Alike& alike = kinds_[kind_of(checkpoint, file)];
    // A small file that preceded the tensors is not required: it may be written only once.
    if (file.tensors || !file.has_own_times() || file.begun() >= first)
      alike.paths.insert(checkpoint.inner_path(file));
    alike.has_bytes = alike.has_bytes && file.inode().size > 0;
  }
}

bool Shape::has_one_like(const Checkpoint& checkpoint, const File& file) const {
  return kinds_.contains(kind_of(checkpoint, file));
}

Shortfall Shape::shortfall_of(const Checkpoint& checkpoint, const conventions::Signs& signs) const {
  std::map<std::string, std::vector<const File*>> own;
  for (const File& file : checkpoint.files) {
    if (file.is_member()) own[kind_of(checkpoint, file)].push_back(&file);
  }
  Shortfall shortfall;
  for (const auto& [kind, expected] : kinds_) {
    const std::vector<const File*>& files = own[kind];
    for (const File* file : files) {
      const bool empty = file->inode().is_file() && file->inode().size == 0;
      if (empty && expected.has_bytes && !conventions::may_be_empty(file->name()))
        shortfall.emptied = file;
    }
    if (files.size() >= expected.paths.size()) continue;
    const std::string& example = *expected.paths.rbegin();
    if (files.empty()) {
      const bool stale = shortfall.reason.empty() && checkpoint.any_file([&](const File& file) {
        return file.part == File::Part::stale && checkpoint.inner_path(file) == example;
      });
      if (shortfall.reason.empty())
        shortfall.reason = stale ? example + " is still that of the save before"
                                 : "it lacks a file like " + example;
      shortfall.of_companions = shortfall.of_companions || conventions::is_companion_name(example);
      continue;
    }
    const std::string path = checkpoint.inner_path(*files[0]);
    const auto count = conventions::part_of(files[0]->name()).value_or(conventions::Part()).count;
    if (count ? files.size() >= *count : signs.sealed.contains(path.substr(0, path.rfind('/') + 1)))
      continue;
    shortfall.reason =
        fmt::format("it has {} of {} files like {}", files.size(), expected.paths.size(), example);
    shortfall.of_ranks = true;
    shortfall.mixed = shortfall.mixed || count;
  }
  // Added ranks may make up the count.
  if (const File* skipped = shortfall.reason.empty() ? skipped_shard(checkpoint) : nullptr) {
    shortfall.reason = checkpoint.inner_path(*skipped) + " is still that of the save before";
    shortfall.of_ranks = true;
  }
  return signs.whole ? Shortfall() : shortfall;
}

}  // namespace ckptfs::checkpoints
