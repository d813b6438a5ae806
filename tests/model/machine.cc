#include "machine.h"

#include "ckptfs/kv/buffered_transaction.h"

namespace ckptfs::test {
namespace {

std::optional<std::string> pack_at(const std::string& path) {
  if (!path.ends_with(".pack")) return std::nullopt;
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

class Machine::PackFile final : public File {
 public:
  PackFile(Machine& machine, std::shared_ptr<Pack> pack)
      : machine_(machine), pack_(std::move(pack)) {}

  Result<size_t> read_at(uint64_t offset, MutableBytes into) override {
    Lock lock(machine_.mutex_);
    if (offset >= pack_->bytes.size()) return 0;
    return pack_->bytes.copy(reinterpret_cast<char*>(into.data()), into.size(), offset);
  }

  // The bytes come first, so that a cut or a failure finds them on their way.
  Status write_at(uint64_t offset, Bytes bytes) override {
    Lock lock(machine_.mutex_);
    pack_->bytes.resize(offset);
    pack_->bytes += text_of(bytes);
    Status written = machine_.before(Call::write);
    if (!written) pack_->bytes.resize(offset + bytes.size() / 2);
    return written;
  }

  Status sync() override {
    Lock lock(machine_.mutex_);
    Status synced = machine_.before(Call::sync);
    pack_->lost_its_dirty_pages = pack_->lost_its_dirty_pages || !synced;
    if (!pack_->lost_its_dirty_pages) pack_->synced = std::make_shared<std::string>(pack_->bytes);
    return synced;
  }

  Result<uint64_t> size() override {
    Lock lock(machine_.mutex_);
    return pack_->bytes.size();
  }

  Status allocate(uint64_t /*size*/) override {
    return fail(Errc::unsupported, "packs grow by writes");
  }

 private:
  Machine& machine_;
  const std::shared_ptr<Pack> pack_;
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
  for (const auto& [name, bytes] : remains.packs) {
    synced_names_[name] = names_[name] = std::make_shared<Pack>(Pack{*bytes, bytes});
  }
}

std::unique_ptr<kv::Engine> Machine::open_engine(Health& health) {
  return std::make_unique<Database>(*this, health);
}

Status Machine::before(Call call) {
  return hook_(call, [this]() REQUIRES(mutex_) { return remains(); });
}

Remains Machine::cut_power() {
  Lock lock(mutex_);
  return remains();
}

Remains Machine::remains() {
  Remains left{.records = records_};
  for (const auto* names : {&names_, &synced_names_}) {
    for (const auto& [name, pack] : *names) {
      const bool settled = names_.contains(name) && synced_names_.contains(name);
      if (settled || random_() % 2 == 0) left.packs.emplace(name, what_survives(*pack));
    }
  }
  return left;
}

// Any length from the synced one on, and any of the sectors beyond that.
std::shared_ptr<const std::string> Machine::what_survives(const Pack& pack) {
  const size_t synced = pack.synced->size();
  if (synced >= pack.bytes.size()) return pack.synced;
  const size_t unsynced = pack.bytes.size() - synced;
  std::string torn = pack.bytes.substr(0, synced + std::min(random_() % (2 * unsynced), unsynced));
  for (size_t at = synced; at < torn.size(); at += 4096) {
    if (random_() % 8 == 0) std::fill_n(&torn[at], std::min<size_t>(4096, torn.size() - at), '\0');
  }
  return std::make_shared<std::string>(std::move(torn));
}

Result<std::unique_ptr<File>> Machine::open(const std::string& path, OpenMode mode) {
  if (path.ends_with("/reserve")) return fail(Errc::not_found, "no reserve is needed here");
  const std::optional<std::string> name = pack_at(path);
  if (!name) return system_disk().open(path, mode);
  Lock lock(mutex_);
  if (mode.create) {
    if (names_.contains(*name)) return fail(Errc::exists, "{} exists", path);
    TRY(before(Call::create));
    names_[*name] = std::make_shared<Pack>();
  }
  if (!names_.contains(*name)) return fail(Errc::not_found, "there is no {}", path);
  return std::make_unique<PackFile>(*this, names_[*name]);
}

Status Machine::remove(const std::string& path) {
  const std::optional<std::string> name = pack_at(path);
  if (!name) return system_disk().remove(path);
  Lock lock(mutex_);
  TRY(before(Call::remove));
  if (names_.erase(*name) == 0) return fail(Errc::not_found, "there is no {}", path);
  return {};
}

Status Machine::sync_directory(const std::string& path) {
  if (!path.ends_with("/packs")) return {};
  Lock lock(mutex_);
  TRY(before(Call::sync_directory));
  synced_names_ = names_;
  return {};
}

Result<std::vector<std::string>> Machine::list(const std::string& directory) {
  if (!directory.ends_with("/packs")) return system_disk().list(directory);
  Lock lock(mutex_);
  std::vector<std::string> names;
  names.reserve(names_.size());
  for (const auto& [name, pack] : names_) names.push_back(name);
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
