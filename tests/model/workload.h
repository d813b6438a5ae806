#pragma once

#include "mounted.h"

namespace ckptfs::test {

// The states that the tree has passed through. Thread-safe.
class Timeline {
 public:
  // Call it before the change, since a crash may keep that before it returns.
  void add(const Model& model);
  void acknowledge();  // All so far is durable.

  void keep();  // All so far has returned.
  // Those that such an end may now come back to.
  std::vector<std::shared_ptr<const Picture>> allowed(End how);

 private:
  Mutex mutex_;
  std::vector<std::shared_ptr<const Picture>> since_acknowledged_ GUARDED_BY(mutex_);
  size_t kept_ GUARDED_BY(mutex_) = 0;  // An index into it.
};

// Random operations, on a store and on its model alike.
class Workload {
 public:
  Workload(Mounted& store, Timeline& timeline, uint64_t seed);

  void step();
  const Model& model() const { return model_; }

  uint64_t undeleted = 0;
  uint64_t purged = 0;

 private:
  void save();
  void patch(const std::string& path);
  void rename(const std::string& from, const std::string& to);
  void link(const std::string& path);
  void make_or_remove_directory();
  void snapshot();
  void restore();
  void use_trash();
  void write_note();
  void remove_tree(const std::string& top);
  void undelete();
  void purge();
  void evict();
  void doubt_trash(const std::string& name);
  void read_back();
  void change_file(const std::string& path);

  size_t below(size_t limit) { return random_() % limit; }
  std::string some_name(const char* pattern);
  std::string next_checkpoint();

  Mounted& store_;
  Timeline& timeline_;
  std::mt19937_64 random_;
  Model model_;
  std::string weights_;
};

}  // namespace ckptfs::test
