#include "machine.h"

#include "ckptfs/kv/buffered_transaction.h"

namespace ckptfs::test {
namespace {

bool is_spooled(const std::string& name) { return !name.ends_with(".pack"); }

std::optional<std::string> name_in_memory(const std::string& path) {
  if (!path.ends_with(".pack") && path.find("/spool/") == std::string::npos) return std::nullopt;
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

class Machine::OpenFile final : public File {
 public:
  OpenFile(Machine& machine, std::shared_ptr<Inode> file)
      : machine_(machine), file_(std::move(file)) {}

  Result<size_t> read_at(uint64_t offset, MutableBytes into) override {
    Lock lock(machine_.mutex_);
    if (offset >= file_->bytes.size()) return 0;
    return file_->bytes.copy(reinterpret_cast<char*>(into.data()), into.size(), offset);
  }

  // The bytes come first, so that a cut or a failure finds them on their way.
  Status write_at(uint64_t offset, Bytes bytes) override {
    Lock lock(machine_.mutex_);
    file_->bytes.resize(offset);
    file_->bytes += text_of(bytes);
    Status written = machine_.before(Call::write);
    if (!written) file_->bytes.resize(offset + bytes.size() / 2);
    return written;
  }

  Status sync() override {
    Lock lock(machine_.mutex_);
    Status synced = machine_.before(Call::sync);
    file_->lost_its_dirty_pages = file_->lost_its_dirty_pages || !synced;
    if (!file_->lost_its_dirty_pages) file_->synced = std::make_shared<std::string>(file_->bytes);
    return synced;
  }

  Result<uint64_t> size() override {
    Lock lock(machine_.mutex_);
    return file_->bytes.size();
  }

  Status allocate(uint64_t /*size*/) override {
    return fail(Errc::unsupported, "files grow by writes");
  }

 private:
  Machine& machine_;
  const std::shared_ptr<Inode> file_;
};

class Machine::Database final : public kv::Engine {
 public:
  Database(Machine& machine, Health& health) : machine_(machine), health_(health) {}

  Result<std::optional<std::string>> get(std::string_view key) override {
    Lock lock(machine_.mutex_);
    const auto found = machine_.records_.find(key);
    return found == machine_.records_.end() ? std::nullopt : std::optional(found->second);
  }

  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    Lock lock(machine_.mutex_);
    std::vector<kv::Row> entries;
    for (auto at = machine_.records_.lower_bound(range.begin);
         at != machine_.records_.end() && at->first < range.end && entries.size() < limit; ++at) {
      entries.push_back({at->first, at->second});
    }
    return entries;
  }

  Status transact(const Body& body) override {
    while (true) {
      kv::Changes changes;
      {
        Lock one_at_a_time(transactions_);
        kv::BufferedTransaction transaction(*this);
        TRY(body(transaction));
        changes = transaction.take();
        if (changes.ready()) return commit(changes.writes);
      }
      changes.hurry();
      TRY(changes.wait());
    }
  }

  Status sync() override { return health_.check(); }

 private:
  Status commit(const kv::Writes& writes) {
    if (writes.empty()) return {};
    TRY(health_.check());
    Lock lock(machine_.mutex_);
    Status outcome;
    while ((outcome = machine_.before(Call::commit)).is(Errc::no_space)) {
    }
    if (!outcome) health_.report(outcome.error());
    // One that fails may have got there all the same.
    if (!outcome && machine_.random_() % 2 == 0) return outcome;
    for (const auto& [key, value] : writes) {
      if (value) machine_.records_[key] = *value;
      if (!value) machine_.records_.erase(key);
    }
    return outcome;
  }

  Machine& machine_;
  Health& health_;
  Mutex transactions_;
};

Machine::Machine(const Remains& remains, uint64_t seed, Hook hook)
    : hook_(std::move(hook)), random_(seed), records_(remains.records) {
  for (const auto& [name, bytes] : remains.files) {
    synced_names_[name] = names_[name] = std::make_shared<Inode>(Inode{*bytes, bytes});
  }
}

std::unique_ptr<kv::Engine> Machine::open_engine(Health& health) {
  return std::make_unique<Database>(*this, health);
}

Status Machine::before(Call call) {
  return hook_(call, [this](End how) REQUIRES(mutex_) { return remains(how); });
}

Remains Machine::end(End how) {
  Lock lock(mutex_);
  return remains(how);
}

Remains Machine::remains(End how) {
  Remains left{.records = records_};
  // The kernel may well have written all of the spool back.
  const bool spool_is_whole = random_() % 4 == 0;
  for (const auto& [name, file] : names_) {
    if (how == End::kill || (spool_is_whole && is_spooled(name)))
      left.files[name] = std::make_shared<std::string>(file->bytes);
  }
  if (how == End::kill) return left;
  for (const auto* names : {&names_, &synced_names_, &removed_from_spool_}) {
    for (const auto& [name, file] : *names) {
      const bool settled = names_.contains(name) && synced_names_.contains(name);
      if (settled || random_() % 2 == 0) left.files.emplace(name, what_survives(*file));
    }
  }
  return left;
}

// Any length from the synced one on, and any of the sectors beyond that.
std::shared_ptr<const std::string> Machine::what_survives(const Inode& file) {
  const size_t synced = file.synced->size();
  if (synced >= file.bytes.size()) return file.synced;
  const size_t unsynced = file.bytes.size() - synced;
  std::string torn = file.bytes.substr(0, synced + std::min(random_() % (2 * unsynced), unsynced));
  for (size_t at = synced; at < torn.size(); at += 4096) {
    if (random_() % 8 == 0) std::fill_n(&torn[at], std::min<size_t>(4096, torn.size() - at), '\0');
  }
  return std::make_shared<std::string>(std::move(torn));
}

Result<std::unique_ptr<File>> Machine::open(const std::string& path, OpenMode mode) {
  if (path.ends_with("/reserve")) return fail(Errc::not_found, "no reserve is needed here");
  const std::optional<std::string> name = name_in_memory(path);
  if (!name) return system_disk().open(path, mode);
  Lock lock(mutex_);
  if (mode.create) {
    if (names_.contains(*name)) return fail(Errc::exists, "{} exists", path);
    TRY(before(Call::create));
    names_[*name] = std::make_shared<Inode>();
  }
  if (!names_.contains(*name)) return fail(Errc::not_found, "there is no {}", path);
  return std::make_unique<OpenFile>(*this, names_[*name]);
}

Status Machine::remove(const std::string& path) {
  const std::optional<std::string> name = name_in_memory(path);
  if (!name) return system_disk().remove(path);
  Lock lock(mutex_);
  TRY(before(Call::remove));
  if (is_spooled(*name) && names_.contains(*name)) removed_from_spool_[*name] = names_[*name];
  if (removed_from_spool_.size() > 4) removed_from_spool_.erase(removed_from_spool_.begin());
  if (names_.erase(*name) == 0) return fail(Errc::not_found, "there is no {}", path);
  return {};
}

Status Machine::sync_directory(const std::string& path) {
  if (!path.ends_with("/packs")) return {};
  Lock lock(mutex_);
  TRY(before(Call::sync_directory));
  std::erase_if(synced_names_, [](const auto& one) { return !is_spooled(one.first); });
  for (const auto& one : names_) {
    if (!is_spooled(one.first)) synced_names_.insert(one);
  }
  return {};
}

Result<std::vector<std::string>> Machine::list(const std::string& directory) {
  const bool of_spool = directory.ends_with("/spool");
  if (!of_spool && !directory.ends_with("/packs")) return system_disk().list(directory);
  Lock lock(mutex_);
  std::vector<std::string> names;
  names.reserve(names_.size());
  for (const auto& [name, file] : names_) {
    if (is_spooled(name) == of_spool) names.push_back(name);
  }
  return names;
}

Status Machine::rename(const std::string& from, const std::string& to) {
  return system_disk().rename(from, to);
}

Status Machine::make_directory(const std::string& path) {
  return system_disk().make_directory(path);
}

Result<Capacity> Machine::capacity(const std::string& /*path*/) { return Capacity{kGiB, kGiB}; }

}  // namespace ckptfs::test
