#include "ckptfs/checkpoints/best.h"

#include "ckptfs/formats/pickled_texts.h"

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
  std::string paths;
  for (const std::string& best : formats::texts_under("best_model_path", bytes_of(text)))
    paths += '"' + best + '"';
  return paths;
}

bool mentions(std::string_view text, std::string_view name) {
  return text.find(fmt::format("/{}\"", name)) != text.npos ||
         text.find(fmt::format("\"{}\"", name)) != text.npos;
}

}  // namespace ckptfs::checkpoints
