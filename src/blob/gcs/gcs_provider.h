#pragma once

#include "blob/cloud/provider.h"

namespace ckptfs::blob {

// Google Cloud Storage, through its XML API.
Result<std::unique_ptr<Provider>> gcs_provider(const CloudSettings& settings, Http& http);

}  // namespace ckptfs::blob
