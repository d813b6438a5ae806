#include "ckptfs/checkpoints/best.h"

#include <climits>

namespace ckptfs::checkpoints {
namespace {

constexpr uint64_t kMostStateBytes = 64 * kKiB;
constexpr uint64_t kMostPickleBytes = 8 * kMiB;

}  // namespace

Result<std::string> state_in(store::Store& store, std::string_view path, const fs::Inode& file) {
  const bool is_json = path.ends_with(".json");
  if (!is_json && !path.ends_with(".ckpt")) return "";
  const auto bytes = TRY(history::open_bytes(store, file));
  std::string text = joined(TRY(bytes->read(0, is_json ? kMostStateBytes : kMostPickleBytes)));
  if (is_json) return text;
  // Lightning's pickle is at the start of its file, and has the value right after the key.
  const size_t key = text.find("best_model_path");
  const size_t end = text.find(".ckpt", key);
  return end != text.npos && end - key < PATH_MAX ? text.substr(key, end - key) + ".ckpt\"" : "";
}

bool mentions(std::string_view text, std::string_view name) {
  return text.find(fmt::format("/{}\"", name)) != text.npos ||
         text.find(fmt::format("\"{}\"", name)) != text.npos;
}

}  // namespace ckptfs::checkpoints
