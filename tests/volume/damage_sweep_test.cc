// Damages each kind of file in a store in each way. CKPTFS_SEED gives the first seed, and
// CKPTFS_DAMAGE_TRIALS how many to try.

#include <fmt/ranges.h>

#include <random>

#include "ckptfs/volume/repair.h"
#include "support/data.h"
#include "support/files.h"
#include "support/settings.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

namespace stdfs = std::filesystem;

enum class Harm { bit, sector, cut, missing };
constexpr std::array kHarms = {"a bit", "a zeroed sector", "cut short", "missing"};

// Its folder, and its name without the numbers.
std::string kind_of(const stdfs::path& path) {
  const std::string name = path.filename();
  const std::string stem = std::isupper(name[0]) != 0 ? name.substr(0, name.find('-'))
                           : name.ends_with(".json") || !path.has_extension()
                               ? name
                               : "*" + path.extension().native();
  return path.parent_path() / stem;
}

void apply(Harm harm, const std::string& path, std::mt19937_64& random) {
  if (harm == Harm::missing) return void(stdfs::remove_all(path));
  std::string bytes = read_file(path);
  if (bytes.empty()) return;
  // Half of the time near the end, where a file's latest records and its index are.
  const size_t span = random() % 2 == 0 ? bytes.size() : std::min<size_t>(bytes.size(), 32 * kKiB);
  const size_t at = bytes.size() - 1 - random() % span;
  if (harm == Harm::bit) bytes[at] = static_cast<char>(bytes[at] ^ 1 << random() % 8);
  if (harm == Harm::cut) bytes.resize(at);
  if (harm == Harm::sector) {
    const size_t sector = random() % 2 == 0 ? 512 : 4096;
    const size_t start = round_down(at, sector);
    std::fill_n(&bytes[start], std::min(sector, bytes.size() - start), '\0');
  }
  write_file(path, bytes);
}

class DamageSweepTest : public VolumeTest {
 protected:
  DamageSweepTest() : VolumeTest(/*shared=*/false) {
    config_.store.pack_size = 2 * kMiB;
    config_.restores_database = true;
    add_files(3);
    keep_state();  // In its first moments.
    reopen();
    add_files(3);
    must(volume_->database()->renew_backup());
    add_files(3);
    reopen();
    add_files(3);
    keep_state();  // As after a kill.
    volume_.reset();
    keep_state();
  }

  struct State {
    std::string path;
    std::map<std::string, std::string> files;
    std::map<std::string, std::vector<std::string>> by_kind;
  };

  void add_files(int count) {
    for (int i = 0; i < count; ++i) {
      const uint64_t seed = files_.size();
      // A large one that shares a chunk with the others, and a few that are kept in their records.
      for (const std::string& bytes : {shared_ + random_bytes(300 * kKiB, seed),
                                       random_bytes(3000, seed + 1), random_bytes(100, seed + 2)}) {
        const std::string name = fmt::format("file-{}", files_.size());
        save(name, files_[name] = bytes);
        must(tree().sync());
      }
    }
  }

  void keep_state() {
    if (volume_) limit_space(kGiB);  // Waits until the spool is empty.
    State& state =
        states_.emplace_back(directory_ / fmt::format("state-{}", states_.size()), files_);
    copy_while_still(path_, state.path);
    for (const auto& entry : stdfs::recursive_directory_iterator(state.path)) {
      const stdfs::path name = stdfs::relative(entry, state.path);
      if (!entry.is_directory() || name == "metadata" || name == "backups")
        state.by_kind[kind_of(name)].push_back(name);
    }
  }

  // As a user would go about it: mount, and repair if that fails or a file cannot be read. Returns
  // the files that are still unreadable, or fails if the store does not open.
  Result<std::vector<std::string>> unreadable_files(const State& state, const std::string& path) {
    for (bool repaired = false;; repaired = true) {
      std::vector<std::string> unreadable;
      Result<std::unique_ptr<volume::Volume>> opened = try_to_open(path);
      if (opened) {
        volume_ = std::move(*opened);
        unreadable = read_files(state);
        Progress progress;
        (void)store().collect(false, progress);
        volume_.reset();
      }
      if (!opened && (repaired || opened.is(Errc::unsupported))) return Failure(opened.error());
      if (opened && (repaired || unreadable.empty())) return unreadable;
      ++repairs_;
      TRY(volume::Folder::mend(disk_, path, false));
      TRY(volume::repair(
          disk_, TRY(volume::Folder::open(disk_, path, volume::Folder::Want::existing)), {}));
    }
  }

  std::vector<std::string> read_files(const State& state) {
    std::vector<std::string> unreadable;
    for (const auto& [name, bytes] : state.files) {
      EXPECT_FALSE(files().lookup(place_of(name)).is(Errc::not_found))
          << name << " is silently gone";
      try {
        EXPECT_TRUE(load(name) == bytes) << name << " has wrong bytes";
      } catch (const std::runtime_error&) {
        unreadable.push_back(name);
      }
    }
    return unreadable;
  }

  void run_trial(uint64_t seed) {
    std::mt19937_64 random(seed);
    const State& state = states_[random() % states_.size()];
    // Seeds go through the kinds and harms in turn.
    const auto& [kind, names] =
        *std::next(state.by_kind.begin(), seed / kHarms.size() % state.by_kind.size());
    const std::string& name = names[random() % names.size()];
    const std::string path = directory_ / "trial";
    stdfs::remove_all(path);
    stdfs::copy(state.path, path, stdfs::copy_options::recursive);
    const Harm harm =
        stdfs::is_directory(path + "/" + name) ? Harm::missing : Harm(seed % kHarms.size());
    SCOPED_TRACE(
        fmt::format("CKPTFS_SEED={}: {} {}", seed, name, kHarms.at(static_cast<size_t>(harm))));
    apply(harm, path + "/" + name, random);
    kinds_.insert(kind);

    const Result<std::vector<std::string>> unreadable = unreadable_files(state, path);
    // A bit can turn the version into a later one, which nothing may overrule.
    if (name == "format.json" && unreadable.is(Errc::unsupported)) return void(++refusals_);
    ASSERT_TRUE(unreadable) << unreadable.error().message;
    if (!name.ends_with(".pack") || harm == Harm::bit || harm == Harm::sector) {
      EXPECT_EQ(*unreadable, std::vector<std::string>());
    }
    losses_ += unreadable->empty() ? 0 : 1;
    for (const std::string& pack : state.by_kind.at("packs/*.pack")) {
      if (pack != name) {
        EXPECT_TRUE(read_file(stdfs::path(path) / pack) ==
                    read_file(stdfs::path(state.path) / pack))
            << pack;
      }
    }
  }

  const std::string shared_ = random_bytes(kMiB, 1000);
  std::map<std::string, std::string> files_;
  std::vector<State> states_;
  std::set<std::string> kinds_;
  int repairs_ = 0;
  int refusals_ = 0;
  int losses_ = 0;
};

TEST_F(DamageSweepTest, NoByteIsWrongNoLossIsSilentAndNoSoundPackIsDestroyed) {
  const uint64_t first = setting("CKPTFS_SEED", 0);
  const uint64_t trials = setting("CKPTFS_DAMAGE_TRIALS", 120);
  for (uint64_t seed = first; seed < first + trials && !HasFailure(); ++seed) run_trial(seed);
  fmt::print("{} trials on {}; {} repairs; {} lost files with a pack; {} refusals\n", trials,
             fmt::join(kinds_, ", "), repairs_, losses_, refusals_);
}

}  // namespace
}  // namespace ckptfs::test
