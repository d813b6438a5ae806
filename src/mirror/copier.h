#pragma once

#include "ckptfs/volume/volume.h"
#include "plain_tree.h"

namespace ckptfs::mirror {

// Copies from a plain tree to the same paths below a directory of a store. It uses the calls that
// a mount does, so versions, saves and deltas follow as there. Makes missing directories.
class Copier {
 public:
  // Called with the length of each piece that has been read. A failure ends the copy.
  using OnPiece = std::function<Status(uint64_t bytes)>;

  Copier(volume::Volume& volume, const PlainTree& plain, std::string below)
      : volume_(volume), live_(volume.live()), plain_(plain), below_(std::move(below)) {}

  Result<std::optional<fs::Inode>> find(std::string_view path);

  // Goes by the size and the time if they agree, and else by the bytes.
  Result<bool> is_same(const std::string& path, const PlainFile& file, const fs::Inode& stored);
  // Whether the bytes of `stored` from that offset on are the file's too.
  Result<bool> agrees_from(const Descriptor& file, const fs::Inode& stored, uint64_t offset);

  // Whether the file has the stored one's size and last bytes: `length`, or a quarter of it.
  Result<bool> ends_as_stored(const std::string& path, const PlainFile& file, uint64_t length);
  bool ends_in_a_hole(const std::string& path, const PlainFile& file) const;

  // A link's target, or the first bytes of a file. Empty if the plain one cannot be read.
  Result<std::string> stored_text(const fs::Inode& stored);
  std::string plain_text(const std::string& path) const;

  // Stores the bytes under no name. Errc::busy if the file is not as `seen` afterwards, unless it
  // `may_grow` and has.
  Result<store::ContentPtr> stage(const Descriptor& file, const PlainFile& seen, bool may_grow,
                                  const OnPiece& on_piece);

  // These replace whatever has the name. `content` is for a regular file.
  Status put(const std::string& path, const PlainFile& seen, const store::ContentPtr& content);
  Status put_hard_link(const std::string& path, const std::string& existing);
  // An empty file that is marked as interrupted: evidence that its save is not complete.
  Status put_placeholder(const std::string& path);

  // Adds what the file has beyond the stored one.
  Status append(const Descriptor& file, const PlainFile& seen, const fs::Inode& stored,
                const OnPiece& on_piece);
  Status copy_attributes(const std::string& path, const PlainFile& seen, InodeId id);
  // Replaces whatever has the new name.
  Status move(std::string_view from, std::string_view to);
  // Leaves a directory that is not empty, and returns whether the name is gone.
  Result<bool> remove(std::string_view path);

 private:
  Result<std::optional<fs::Place>> place_of(std::string_view path, bool makes_directories);
  Result<InodeId> make_directory(const fs::Place& place, std::string_view path);
  Status clear(const fs::Place& place);
  Status read_pieces(const Descriptor& file, uint64_t from, uint64_t to,
                     const std::function<Status(uint64_t offset, Bytes bytes)>& take);

  volume::Volume& volume_;
  fs::LiveFilesystem& live_;
  const PlainTree& plain_;
  const std::string below_;
  const fs::Caller caller_{::geteuid(), ::getegid(), ::getpid()};
  Buffer buffer_;
};

}  // namespace ckptfs::mirror
