#pragma once

#include "blob/cloud/provider.h"

namespace ckptfs::blob {

// The AWS SDK finds the credentials and the bucket's address, and signs.
Result<std::unique_ptr<Provider>> s3_provider(const CloudSettings& settings, Http& http);

}  // namespace ckptfs::blob
