#pragma once

#include <functional>
#include <map>

#include "ckptfs/blob/bucket.h"

namespace ckptfs::test {

// Copies share their objects.
class MemoryBucket final : public blob::Bucket {
 public:
  using Objects = std::map<std::string, std::string>;
  // Called before and after each request takes effect. A failure is that request's.
  using Hook = std::function<Status(const Objects&)>;

  Status create(const std::string& name, Bytes bytes) override {
    return run([&](Objects& objects) -> Status {
      if (objects.emplace(name, text_of(bytes)).second) return {};
      return fail(Errc::exists, "{} exists", name);
    });
  }

  Status overwrite(const std::string& name, Bytes bytes) override {
    return run([&](Objects& objects) -> Status {
      objects[name] = text_of(bytes);
      return {};
    });
  }

  Status read(const std::string& name, uint64_t offset, size_t limit, std::string& into) override {
    return run([&](Objects& objects) -> Status {
      if (!objects.contains(name)) return fail(Errc::not_found, "there is no {}", name);
      into = objects[name].substr(std::min<size_t>(offset, objects[name].size()), limit);
      return {};
    });
  }

  Result<uint64_t> size(const std::string& name) override {
    std::string whole;
    TRY(read(name, 0, SIZE_MAX, whole));
    return whole.size();
  }

  Result<std::vector<std::string>> list(const std::string& folder) override {
    std::vector<std::string> names;
    TRY(run([&](Objects& objects) -> Status {
      for (const auto& [name, bytes] : objects) {
        if (name.starts_with(folder)) names.push_back(name.substr(folder.size()));
      }
      return {};
    }));
    return names;
  }

  Status remove(const std::string& name) override {
    return run([&](Objects& objects) -> Status {
      objects.erase(name);
      return {};
    });
  }

  Objects objects() const {
    Lock lock(shared_->mutex);
    return shared_->objects;
  }

  void set_objects(Objects objects) {
    Lock lock(shared_->mutex);
    shared_->objects = std::move(objects);
  }

  void set_hook(Hook hook) {
    Lock lock(shared_->mutex);
    shared_->hook = std::move(hook);
  }

 private:
  struct Shared {
    Mutex mutex;
    Objects objects GUARDED_BY(mutex);
    Hook hook GUARDED_BY(mutex);
  };

  Status run(const std::function<Status(Objects&)>& effect) {
    Lock lock(shared_->mutex);
    if (shared_->hook) TRY(shared_->hook(shared_->objects));
    TRY(effect(shared_->objects));
    return shared_->hook ? shared_->hook(shared_->objects) : Status();
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace ckptfs::test
