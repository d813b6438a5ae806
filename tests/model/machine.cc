#include "machine.h"

#include <algorithm>

#include "ckptfs/kv/buffered_transaction.h"

namespace ckptfs::test {
namespace {

bool is_spooled(const std::string& name) { return name.starts_with("spool/"); }

// The path below the store's folder, for one of its subfolders or a file there.
std::optional<std::string> name_in_memory(const std::string& path) {
  constexpr std::string_view kStore = "/store/";
  const size_t at = path.rfind(kStore);
  if (at == std::string::npos || path.ends_with("/..")) return std::nullopt;
  std::string name = path.substr(at + kStore.size());
  for (const char* folder : {"packs", "spool", "metadata", "backups", "last-commit"}) {
    if (name.starts_with(folder)) return name;
  }
  return std::nullopt;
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

Machine::Machine(const Remains& remains, uint64_t seed, Hook hook)
    : hook_(std::move(hook)), random_(seed) {
  for (const auto& [name, bytes] : remains.files) {
    synced_names_[name] = names_[name] = std::make_shared<Inode>(Inode{*bytes, bytes});
  }
}

Status Machine::before(Call call) {
  return hook_(call, [this](End how) REQUIRES(mutex_) { return remains(how); });
}

Remains Machine::end(End how) {
  Lock lock(mutex_);
  return remains(how);
}

Remains Machine::remains(End how) {
  Remains left;
  // The kernel may well have written all of the spool back.
  const bool spool_is_whole = random_() % 4 == 0;
  for (const auto& [name, file] : names_) {
    if (how == End::kill || (spool_is_whole && is_spooled(name)))
      left.files[name] = std::make_shared<std::string>(file->bytes);
  }
  if (how == End::kill) return left;
  // A name that a rename has given to another file comes back with either.
  const bool old_first = random_() % 2 == 0;
  for (const auto* names : {old_first ? &synced_names_ : &names_,
                            old_first ? &names_ : &synced_names_, &removed_from_spool_}) {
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
  const std::optional<std::string> folder = name_in_memory(path);
  if (!folder) return {};
  Lock lock(mutex_);
  TRY(before(Call::sync_directory));
  const auto is_inside = [&](const auto& one) { return one.first.starts_with(*folder + "/"); };
  std::erase_if(synced_names_, is_inside);
  std::ranges::copy_if(names_, std::inserter(synced_names_, synced_names_.end()), is_inside);
  return {};
}

Result<std::vector<std::string>> Machine::list(const std::string& directory) {
  const std::optional<std::string> folder = name_in_memory(directory);
  if (!folder) return system_disk().list(directory);
  Lock lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [name, file] : names_) {
    if (name.starts_with(*folder + "/")) names.push_back(name.substr(folder->size() + 1));
  }
  // Folders are not modelled. Only these are asked whether they exist.
  if (names.empty() && folder->find(".damaged") != std::string::npos)
    return fail(Errc::not_found, "there is no {}", directory);
  return names;
}

Status Machine::rename(const std::string& from, const std::string& to) {
  const std::optional<std::string> old_name = name_in_memory(from);
  if (!old_name) return system_disk().rename(from, to);
  const std::string new_name = name_in_memory(to).value();
  Lock lock(mutex_);
  TRY(before(Call::rename));
  if (const auto file = names_.extract(*old_name)) {
    names_[new_name] = file.mapped();
    return {};
  }
  // A folder's new name counts as synced at once.
  for (auto* names : {&names_, &synced_names_}) {
    std::erase_if(*names, [&](const auto& one) { return one.first.starts_with(new_name + "/"); });
    for (const auto& [name, file] : std::exchange(*names, {})) {
      const bool moves = name.starts_with(*old_name + "/");
      names->emplace(moves ? new_name + name.substr(old_name->size()) : name, file);
    }
  }
  return {};
}

Status Machine::make_directory(const std::string& path) {
  return name_in_memory(path) ? fail(Errc::exists, "{} exists", path)
                              : system_disk().make_directory(path);
}

Result<Capacity> Machine::capacity(const std::string& /*path*/) { return Capacity{kGiB, kGiB}; }

}  // namespace ckptfs::test
