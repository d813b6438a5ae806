#include "stats.h"

#include <cmath>

#include "ckptfs/conventions/weights.h"
#include "ckptfs/tensors/figures.h"

namespace ckptfs::checkpoints {
namespace {

class StoredFile final : public tensors::File {
 public:
  explicit StoredFile(std::unique_ptr<store::FileReader> bytes) : bytes_(std::move(bytes)) {}

  Status read(uint64_t offset, MutableBytes into) override {
    for (const SharedBytes& part : TRY(bytes_->read(offset, into.size()))) {
      std::ranges::copy(part.bytes, into.begin());
      into = into.subspan(part.bytes.size());
    }
    return into.empty() ? Status() : fail(Errc::corrupt, "a file is shorter than its record says");
  }

 private:
  const std::unique_ptr<store::FileReader> bytes_;
};

}  // namespace

Result<tensors::Catalog> SeriesStats::catalog_of(const Checkpoint& checkpoint) const {
  std::vector<tensors::Source> sources;
  for (const File& file : checkpoint.files) {
    const std::string path = checkpoint.inner_path(file);
    const bool belongs =
        file.part != File::Part::none ||
        (checkpoint.owns_directory && !file.temporary && !conventions::is_evaluation_name(path));
    if (!belongs || !file.inode().is_file()) continue;
    const Status readable = command_.access.require_readable(context_.engine, file.entry, path);
    if (!readable && !file.tensors) continue;
    TRY(readable);
    // Held, so that a rotation cannot take the bytes away.
    const store::ContentPtr content = TRY(context_.store.content(file.inode().content));
    const auto open = [&store = context_.store,
                       content]() -> Result<std::unique_ptr<tensors::File>> {
      return std::make_unique<StoredFile>(TRY(store.reader(content)));
    };
    sources.push_back({path, file.inode().size, open});
  }
  return tensors::catalog_of(std::move(sources), command_.request.progress);
}

Result<Stats> SeriesStats::measure(const tensors::Catalog& catalog, bool weights_only) const {
  const std::vector<const tensors::Tensor*> before = counterparts(catalog, previous_);
  std::vector<tensors::Pair> pairs;
  for (size_t i = 0; i < catalog.tensors.size(); ++i) {
    const tensors::Tensor& one = catalog.tensors[i];
    if (one.is_weight || !weights_only)
      pairs.push_back({&one, one.is_weight ? before[i] : nullptr});
  }
  const auto figures = TRY(tensors::measure(catalog, previous_, pairs, command_.request.progress));
  Stats stats;
  if (!catalog.unread.empty())
    stats.unread = catalog.unread[0].path + ": " + catalog.unread[0].cause;
  tensors::Figures weights;
  bool has_weights = false;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const tensors::Figures one = figures[i].value_or(tensors::Figures());
    stats.not_finite = stats.not_finite.value_or(0) + one.nan + one.inf;
    if (!pairs[i].own->is_weight) continue;
    weights += one;
    has_weights = has_weights || pairs[i].own->bytes > 0;
    if (one.nan > 0 || (one.inf > 0 && !conventions::may_be_infinite(pairs[i].own->name)))
      stats.has_diverged = true;
  }
  stats.weights_not_finite = weights.nan + weights.inf;
  if (!has_weights && stats.unread.empty()) stats.unread = "no weights were found in it";
  if (has_weights) stats.norm = std::sqrt(weights.squares);
  if (weights.compared > 0) stats.change = std::sqrt(weights.squared_differences);
  return stats;
}

Result<Stats> SeriesStats::next(const Checkpoint& checkpoint, bool weights_only) {
  if (checkpoint.state == State::saving || checkpoint.state == State::unfinished) return Stats();
  Result<tensors::Catalog> catalog = catalog_of(checkpoint);
  Result<Stats> stats = catalog ? measure(*catalog, weights_only) : Failure(catalog.error());
  if (stats.is(Errc::cancelled) || stats.is(Errc::unavailable)) return stats;
  if (!stats) return Stats{.unread = stats.error().message};
  if (stats->norm) previous_ = std::move(*catalog);
  return stats;
}

}  // namespace ckptfs::checkpoints
