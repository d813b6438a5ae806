#include "followed_files.h"

namespace ckptfs::remote {
namespace {

class FollowedFile final : public fs::FileHook {
 public:
  bool is_stale(const fs::Inode& stored, ContentId base) const override {
    return stored.content != base;
  }

  Status rebase(store::FileWriter& bytes, const store::ContentPtr& newer) override {
    return bytes.reset(newer, [&](uint64_t /*size*/, const store::FileWriter::Apply& apply) {
      return apply({.size = size_of(newer)});
    });
  }
};

class FollowedFiles final : public fs::Sharing {
 public:
  explicit FollowedFiles(const WriterWatch& writer) : writer_(writer) {}

  std::unique_ptr<fs::FileHook> hook_for(InodeId /*id*/) override {
    return std::make_unique<FollowedFile>();
  }

  // A file that is open and one that was interrupted have the same mark. The first has had no
  // commit yet, or has a process that is still watched.
  Result<fs::Writing> writing_elsewhere(kv::Reader& reader, InodeId id) override {
    const Result<fs::Inode> inode = fs::load_inode(reader, id);
    if (inode.is(Errc::not_found) || !TRY(inode).unfinished || !writer_.lives())
      return fs::Writing::no;
    const fs::WriterId process = inode->origin.writer;
    const bool is_open =
        fs::is_process(process)
            ? TRY(reader.get(key_of(kv::Table::watched_writer, process))).has_value()
            : inode->size == 0;
    return is_open ? fs::Writing::unfinished : fs::Writing::no;
  }

 private:
  const WriterWatch& writer_;
};

}  // namespace

std::unique_ptr<fs::Sharing> followed_files(const WriterWatch& writer) {
  return std::make_unique<FollowedFiles>(writer);
}

}  // namespace ckptfs::remote
