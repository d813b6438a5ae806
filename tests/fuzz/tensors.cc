// What is made of a checkpoint's headers, and the reads that follow from them.

#include <algorithm>

#include "ckptfs/base/disk.h"
#include "ckptfs/tensors/figures.h"
#include "target.h"

namespace ckptfs::fuzz {
namespace {

class MemoryFile final : public tensors::File {
 public:
  explicit MemoryFile(std::string_view bytes) : bytes_(bytes) {}

  Status read(uint64_t offset, MutableBytes into) override {
    CHECK(offset <= bytes_.size() && into.size() <= bytes_.size() - offset);
    std::ranges::copy(bytes_of(bytes_.substr(offset, into.size())), into.begin());
    return {};
  }

 private:
  const std::string_view bytes_;
};

// Names and files in turn. The last file is the rest, so that its length may change.
void run(std::string_view input) {
  std::vector<tensors::Source> sources;
  WireReader in(input);
  for (int left = in.byte() % 2; left >= 0; --left) {
    const std::string name(in.text());
    const std::string_view bytes = left > 0 ? in.text() : in.rest();
    sources.push_back({name, bytes.size(), [bytes]() -> Result<std::unique_ptr<tensors::File>> {
                         return std::make_unique<MemoryFile>(bytes);
                       }});
  }
  Progress progress;
  const tensors::Catalog catalog = must(catalog_of(std::move(sources), progress));
  const std::vector<const tensors::Tensor*> same = counterparts(catalog, catalog);
  std::vector<tensors::Pair> pairs;
  for (size_t i = 0; i < same.size(); ++i) {
    if (catalog.tensors[i].bytes <= kMiB) pairs.push_back({&catalog.tensors[i], same[i]});
  }
  const auto all = must(measure(catalog, catalog, pairs, progress));
  for (size_t i = 0; i < pairs.size(); ++i) {
    const tensors::Figures figures = all[i].value_or(tensors::Figures());
    const bool is_itself = pairs[i].own == pairs[i].other && pairs[i].own->pieces.size() == 1;
    CHECK(!is_itself || (figures.changed == 0 && figures.nan + figures.inf <= figures.compared));
  }
}

Seeds seeds() {
  const auto fixture = [](const std::string& name) {
    return must(read_small_file(system_disk(), FORMAT_FIXTURES "/" + name, kMiB));
  };
  Seeds all;
  for (const char* name : {"dtypes.pt", "training.pt", "legacy2.pt", "dtypes.safetensors",
                           "dtypes.npz", "matrix.npy", "model.gguf", "rank.distcp"})
    all.push_back(WireWriter().byte(0).text(name).raw(fixture(name)).take());
  const auto add = [&](const char* name, const std::string& data, const char* table_name,
                       const std::string& table) {
    all.push_back(WireWriter().byte(1).text(name).text(data).text(table_name).raw(table).take());
  };
  add("__0_0.distcp", fixture("shards.distcp"), ".metadata", fixture("shards.metadata"));
  add("bundle.data-00000-of-00002", fixture("bundle.data-00000-of-00002"), "bundle.index",
      fixture("bundle.index"));
  return all;
}

}  // namespace

const Target tensors_target{seeds, run};

}  // namespace ckptfs::fuzz
