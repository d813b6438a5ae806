// torch.distributed.checkpoint: a shard for each rank, and then the metadata.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace torch_dcp {

bool is_shard(std::string_view name) { return name.ends_with(".distcp"); }

bool classify(const Listing& listing, Signs& signs) {
  bool found = false;
  for (const auto& [path, file] : listing.files) {
    if (!is_shard(path)) continue;
    found = true;
    const std::string directory = directory_of(path);
    // Without collectives each rank writes its own metadata, and none waits for the others.
    const std::string own = path.substr(0, path.rfind('_')) + ".metadata";
    const bool alone = listing.has(own) || listing.has(directory + "__0.metadata");
    std::string fault = closing_file_problem(listing, alone ? own : directory + ".metadata", path);
    if (!fault.empty()) signs.unfinished = std::move(fault);
    if (!alone) signs.sealed.insert(directory);
    if (!alone && directory.empty()) signs.ended = true;
  }
  return found;
}

std::optional<Kind> kind_of(std::string_view name) {
  if (name == ".metadata" || is_numbered_as(name, "__", ".metadata")) return Kind::closing;
  return is_shard(name) ? std::optional(Kind::tensors) : std::nullopt;
}

std::optional<Part> part_of(std::string_view name) {
  if (!is_shard(name)) return std::nullopt;
  const Tokens tokens = tokens_of(name);
  return Part{"__*_*.distcp", tokens[0].is_number() ? tokens[0].value() : 0, {}, true};
}

// DCP loads a directory, not a file.
std::optional<std::string> load_name(std::string_view file) {
  return is_shard(file) ? std::optional("") : std::nullopt;
}

void group_files(Groups& groups) {
  for (auto& [name, group] : groups) {
    if (kind_of(final_of(name))) group = "__*_*.distcp";
  }
}

}  // namespace torch_dcp
}  // namespace

const Framework kTorchDcp{.name = "torch DCP",
                          .classify = torch_dcp::classify,
                          .kind_of = torch_dcp::kind_of,
                          .part_of = torch_dcp::part_of,
                          .may_be_empty = torch_dcp::is_shard,  // A rank may have nothing to save.
                          .group_files = torch_dcp::group_files,
                          .load_name = torch_dcp::load_name};

}  // namespace ckptfs::conventions
