#include "rebaser.h"

#include <algorithm>

#include "ckptfs/kv/tables.h"

namespace ckptfs::store {

Result<uint64_t> Rebaser::run(uint64_t budget, const std::function<bool()>& may_continue,
                              const Cancellation& cancellation) {
  kv::Range range = all_of(kv::Table::base_only_chunk);
  if (is_through()) resume_after_ = range.begin;
  range.start_after(resume_after_);
  const Status passed = for_each(backing_.engine, range, [&](const kv::Row& entry) -> Status {
    if (cancellation.is_cancelled() || rewriter_.written_bytes() >= budget || !may_continue()) {
      return fail(Errc::cancelled, "rebasing is put off");
    }
    // Leave damaged chunks alone, for `check` to report and a new save to repair.
    const Status released = release(kv::fields_of(entry.key).digest());
    if (!released.is(Errc::corrupt)) TRY(released);
    resume_after_ = entry.key;
    return {};
  });
  if (passed) resume_after_.clear();
  const uint64_t written = rewriter_.written_bytes();
  TRY(rewriter_.finish());
  if (!passed.is(Errc::cancelled)) TRY(passed);
  return written;
}

Status Rebaser::release(const Digest& base) {
  // Skip a pinned base: its user may be about to refer to it again.
  if (!pins_.chunks.try_claim(base)) return {};
  const Chain chain = TRY(load_chain(backing_.engine, base));
  if (std::ranges::any_of(chain, [](const ChainLink& link) { return link.record.damaged; }))
    return {};
  const auto used =
      std::ranges::find_if(chain, [](const ChainLink& link) { return link.record.references > 0; });
  if (used == chain.begin()) return {};
  auto next_base = used == chain.end() ? std::nullopt : std::optional(used->digest);
  for (const Digest& digest : chain.front().record.dependents) {
    const ChunkRecord dependent = TRY(load_chunk(backing_.engine, digest));
    if (dependent.references == 0 || dependent.damaged) continue;
    // One that has to be whole becomes the base of the rest, so a sweep outlives its own.
    if (!TRY(rewriter_.detach(digest, next_base))) next_base = digest;
  }
  return {};
}

}  // namespace ckptfs::store
