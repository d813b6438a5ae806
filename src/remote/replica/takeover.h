#pragma once

#include "log_format.h"

// The segment by which this store took its bucket over. A server that checks a write's condition
// first and stores it later can pass the probe, and still let the old writer's last upload replace
// that segment. So this machine keeps a copy, and puts it back.
namespace ckptfs::remote {

void save_takeover(kv::Transaction& transaction, uint64_t number, const Segment& segment);

// Makes no request once the old writer's upload can no longer be under way.
Status defend_takeover(kv::Reader& records, blob::Bucket& bucket);

}  // namespace ckptfs::remote
