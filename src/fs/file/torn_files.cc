#include "torn_files.h"

#include "ckptfs/base/cancellation.h"
#include "ckptfs/store/scan.h"

namespace ckptfs::fs {
namespace {

constexpr double kMidWriteSeconds = 2;
constexpr uint64_t kShorterThanAnyHeader = 16;

}  // namespace

Remains judge_remains(store::FileReader& bytes, const std::string& name, uint64_t shares) {
  const Cancellation::Scope no_downloads(
      Cancellation::immediate());  // A dying process waits for this.
  const Result<formats::Judgement> judged = store::judge(bytes, name, shares);
  if (!judged || judged->format.empty()) return Remains::unknown;
  return judged->whole ? Remains::whole : Remains::torn;
}

bool was_cut_off(const Inode& before, uint64_t size, Timestamp last_write) {
  // A trainer may open its file, and then gather the state for minutes.
  if (before.has_tensors && size < kShorterThanAnyHeader) return true;
  return size < before.size && seconds_between(last_write, wall_time()) < kMidWriteSeconds;
}

}  // namespace ckptfs::fs
