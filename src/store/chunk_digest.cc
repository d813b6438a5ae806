#include "chunk_digest.h"

#if __has_include(<intel-ipsec-mb.h>)
#include <intel-ipsec-mb.h>
#endif

#include <memory>
#include <vector>

#include "ckptfs/base/result.h"

namespace ckptfs::store {
namespace {

constexpr size_t kLeafSize = 16 * kKiB;
// With fewer, too many lanes would run empty.
constexpr size_t kMinLeavesForLanes = 8;

Bytes leaf_of(Bytes plain, size_t index) {
  const Bytes rest = plain.subspan(index * kLeafSize);
  return rest.first(std::min(kLeafSize, rest.size()));
}

#ifdef IMB_VERSION_NUM

using Manager = std::unique_ptr<IMB_MGR, void (*)(IMB_MGR*)>;

Manager make_manager() {
  Manager manager(alloc_mb_mgr(0), free_mb_mgr);
  CHECK(manager != nullptr);
  return manager;
}

bool has_features(uint64_t wanted) {
  static const uint64_t features = make_manager()->features;
  return (features & wanted) == wanted;
}

IMB_MGR* manager_for(Lanes lanes) {
  thread_local const Manager manager = make_manager();
  thread_local Lanes prepared = Lanes::one;
  if (std::exchange(prepared, lanes) != lanes) {
    if (lanes == Lanes::sse) init_mb_mgr_sse(manager.get());
    if (lanes == Lanes::avx2) init_mb_mgr_avx2(manager.get());
    if (lanes == Lanes::avx512) init_mb_mgr_avx512(manager.get());
  }
  return manager.get();
}

bool hash_in_lanes(Bytes plain, Lanes lanes, std::span<Digest> leaves) {
  IMB_MGR* const manager = manager_for(lanes);
  size_t hashed = 0;
  const auto count = [&](const IMB_JOB* done) {
    if (done != nullptr && done->status == IMB_STATUS_COMPLETED) ++hashed;
    return done != nullptr;
  };
  for (size_t index = 0; index < leaves.size(); ++index) {
    const Bytes leaf = leaf_of(plain, index);
    IMB_JOB& job = *IMB_GET_NEXT_JOB(manager) = {};
    job.cipher_mode = IMB_CIPHER_NULL;
    job.cipher_direction = IMB_DIR_ENCRYPT;
    job.chain_order = IMB_ORDER_HASH_CIPHER;
    job.hash_alg = IMB_AUTH_SHA_256;
    job.src = leaf.data();
    job.msg_len_to_hash_in_bytes = leaf.size();
    job.auth_tag_output = leaves[index].bytes.data();
    job.auth_tag_output_len_in_bytes = sizeof(Digest);
    count(IMB_SUBMIT_JOB(manager));
  }
  while (count(IMB_FLUSH_JOB(manager))) {
  }
  return hashed == leaves.size();
}

#endif

}  // namespace

#ifdef IMB_VERSION_NUM

bool can_use(Lanes lanes) {
  switch (lanes) {
    case Lanes::sse: return has_features(IMB_CPUFLAGS_SSE);
    case Lanes::avx2: return has_features(IMB_CPUFLAGS_AVX2);
    case Lanes::avx512: return has_features(IMB_CPUFLAGS_AVX512);
    case Lanes::one: break;
  }
  return true;
}

Lanes fastest_lanes() {
  if (can_use(Lanes::avx512)) return Lanes::avx512;
  // Only the SSE code uses the SHA instructions, on two lanes.
  if (can_use(Lanes::sse) && has_features(IMB_FEATURE_SHANI)) return Lanes::sse;
  return can_use(Lanes::avx2) ? Lanes::avx2 : Lanes::one;
}

#else

bool can_use(Lanes lanes) { return lanes == Lanes::one; }
Lanes fastest_lanes() { return Lanes::one; }

#endif

Digest chunk_digest(Bytes plain, Lanes lanes) {
  std::vector<Digest> leaves(round_up(plain.size(), kLeafSize) / kLeafSize);
  if (lanes == Lanes::one || leaves.size() < kMinLeavesForLanes) {
    for (size_t index = 0; index < leaves.size(); ++index) {
      leaves[index] = sha256(leaf_of(plain, index));
    }
  } else {
#ifdef IMB_VERSION_NUM
    CHECK(hash_in_lanes(plain, lanes, leaves));
#endif
  }
  return sha256({reinterpret_cast<const uint8_t*>(leaves.data()), leaves.size() * sizeof(Digest)});
}

}  // namespace ckptfs::store
