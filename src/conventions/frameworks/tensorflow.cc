// TensorFlow's bundles: PREFIX.data-K-of-M, then PREFIX.index, then the pointer `checkpoint`.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace tensorflow {

bool is_data(std::string_view name) {
  const size_t at = name.rfind(".data-");
  return at != name.npos && is_count_at(tokens_of(name.substr(at)), 3) &&
         name.find('.', at + 1) == name.npos;
}

std::optional<std::string> prefix_of(std::string_view name) {
  if (!is_data(name) && !ends_with_one_of(name, {".index", ".meta"})) return std::nullopt;
  return std::string(name.substr(0, name.rfind('.')));
}

std::optional<std::string> index_of(std::string_view name) {
  const std::optional<std::string> prefix = prefix_of(name);
  return prefix ? std::optional(*prefix + ".index") : std::nullopt;
}

bool classify(const Listing& listing, Signs& signs) {
  bool found = false;
  for (const auto& [path, file] : listing.files) {
    if (!is_data(path)) continue;
    found = true;
    std::string fault = closing_file_problem(listing, *index_of(path), path);
    if (!fault.empty()) signs.unfinished = std::move(fault);
    signs.sealed.insert(directory_of(path));
    signs.ended = signs.ended || !listing.is_directory;
  }
  return found;
}

std::optional<Kind> kind_of(std::string_view name) {
  if (is_data(name)) return Kind::tensors;
  return prefix_of(name) ? std::optional(Kind::closing) : std::nullopt;
}

std::optional<std::string> final_name(std::string_view name) {
  constexpr size_t kRandomLength = 32;  // Rules out names such as "model_temp_0".
  size_t at = name.rfind(".tempstate");
  if (at == name.npos) at = name.rfind("_temp_");
  if (at == name.npos || name.find('.', at + 1) != name.npos ||
      (name[at] == '_' && name.size() - at < kRandomLength))
    return std::nullopt;
  return std::string(name.substr(0, at));
}

void group_files(Groups& groups) {
  for (auto& [name, group] : groups) group = prefix_of(final_of(name)).value_or(group);
}

std::optional<Pointer> pointer_of(std::string_view name) {
  if (name != "checkpoint") return std::nullopt;
  return Pointer{true, [](std::string_view prefix) {
                   return "model_checkpoint_path: \"" + std::string(prefix) + "\"\n";
                 }};
}

}  // namespace tensorflow
}  // namespace

const Framework kTensorFlow{.name = "TensorFlow",
                            .classify = tensorflow::classify,
                            .kind_of = tensorflow::kind_of,
                            .final_name = tensorflow::final_name,
                            .may_be_empty = tensorflow::is_data,
                            .group_files = tensorflow::group_files,
                            .load_name = tensorflow::prefix_of,
                            .index_of = tensorflow::index_of,
                            .pointer_of = tensorflow::pointer_of};

}  // namespace ckptfs::conventions
