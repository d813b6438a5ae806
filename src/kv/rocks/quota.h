#pragma once

namespace rocksdb {
class Env;
}

namespace ckptfs::kv {

// The system's environment, except that a quota counts as a full disk. RocksDB takes EDQUOT for a
// failing one, from which it never resumes.
rocksdb::Env* quota_aware_env();

}  // namespace ckptfs::kv
