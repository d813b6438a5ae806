#pragma once

#include <map>

#include "plain_tree.h"

namespace ckptfs::mirror {

struct Notification {
  enum class Kind {
    written,  // Or created.
    closed,   // By a writer.
    moved_in,
    touched,            // Removed, moved away, or given other attributes.
    directory_removed,  // These two follow a `touched`.
    directory_moved,
    lost,  // The kernel's queue overflowed. It has no path.
  };

  Kind kind;
  std::string path;
  bool is_directory = false;
  std::string source;  // Of what was moved in, if that is known.
};

// inotify, for the directories of one tree.
class Notifications {
 public:
  explicit Notifications(const PlainTree& tree);

  // Fails where the system's limits allow no more. A directory that has gone is no failure.
  Status watch(const std::string& directory);
  // What has happened since the last call, in order. Does not wait.
  std::vector<Notification> take();

 private:
  void forget_below(const std::string& directory);

  const PlainTree& tree_;
  const Descriptor queue_;
  std::map<int, std::string> directories_;
  std::pair<uint32_t, std::string> last_moved_;  // With its event's cookie.
};

}  // namespace ckptfs::mirror
