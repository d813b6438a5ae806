#include <fcntl.h>

#include <cerrno>
#include <filesystem>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/conventions/names.h"
#include "ckptfs/tensors/catalog.h"

namespace ckptfs::tensors {
namespace {

namespace stdfs = std::filesystem;

constexpr size_t kMaxSources = 1 << 16;

class PlainFile final : public File {
 public:
  explicit PlainFile(Descriptor file) : file_(std::move(file)) {}

  Status read(uint64_t offset, MutableBytes into) override {
    if (TRY(read_at(file_, offset, into)) == into.size()) return {};
    return fail(Errc::busy, "a file has shrunk while it was being read");
  }

 private:
  const Descriptor file_;
};

Source source_of(const stdfs::path& path, const stdfs::path& shown) {
  const uint64_t size = file_size(path);
  const stdfs::file_time_type modified = last_write_time(path);
  const auto open = [=]() -> Result<std::unique_ptr<File>> {
    Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return fail_errno(errno, "cannot read " + path.string());
    if (std::error_code gone; last_write_time(path, gone) != modified)
      return fail(Errc::busy, "{} has changed while it was being read", path.string());
    return std::make_unique<PlainFile>(std::move(file));
  };
  return {shown, size, open};
}

std::vector<Source> find_sources(const stdfs::path& path) {
  std::vector<Source> sources;
  const auto add = [&](const stdfs::directory_entry& entry, const stdfs::path& top) {
    if (entry.is_regular_file() &&
        conventions::kind_of(entry.path().filename().string()) != conventions::Kind::log)
      sources.push_back(source_of(entry, entry.path().lexically_relative(top)));
  };
  if (is_directory(path)) {
    for (stdfs::recursive_directory_iterator next(path);
         next != end(next) && sources.size() <= kMaxSources; ++next) {
      if (next->path().filename() == ".ckptfs") next.disable_recursion_pending();
      add(*next, path);
    }
    return sources;
  }
  // An index, or a prefix, stands for its shards.
  std::string name = path.filename();
  const bool is_index = name.ends_with(".index") || name.ends_with(".index.json");
  if (is_regular_file(path) && !is_index) return {source_of(path, name)};
  if (is_index) name = name.ends_with(".json") ? path.stem().stem().stem() : path.stem();
  const stdfs::path directory = absolute(path).parent_path();
  for (const stdfs::directory_entry& entry : stdfs::directory_iterator(directory)) {
    const std::string other = entry.path().filename();
    const std::optional<conventions::Part> part = conventions::part_of(other);
    const bool is_shard = part && other.starts_with(name) &&
                          std::ispunct(static_cast<unsigned char>(other[name.size()])) != 0;
    if (is_shard || other == name + ".index") add(entry, directory);
  }
  return sources;
}

}  // namespace

Result<std::vector<Source>> sources_at(const std::string& path) {
  try {
    std::vector<Source> sources = find_sources(path);
    if (sources.empty() && !stdfs::exists(path)) return fail_errno(ENOENT, path);
    if (sources.size() > kMaxSources)
      return fail(Errc::invalid, "{} has more than {} files; name one checkpoint", path,
                  kMaxSources);
    return sources;
  } catch (const stdfs::filesystem_error& error) {
    return fail_errno(error.code().value(),
                      "cannot read " + (error.path1().empty() ? path : error.path1().string()));
  }
}

}  // namespace ckptfs::tensors
