#pragma once

#include "blob/cloud/credentials.h"
#include "blob/cloud/http.h"
#include "ckptfs/blob/cloud_bucket.h"

namespace ckptfs::blob {

// The JSON that credential processes and the metadata service give.
Result<Credentials> parse_credentials(std::string_view json);

// Asks the first source that is configured, in the order of docs/providers.md. The SDK's default
// chain would ask the metadata address unbidden, and pass over a failing source to another
// identity.
Result<Credentials> find_aws_credentials(const CloudSettings& settings, Http& http);

}  // namespace ckptfs::blob
