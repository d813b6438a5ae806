#pragma once

#include "blob/cloud/credentials.h"
#include "blob/cloud/http.h"

namespace ckptfs::blob {

// The form to post for an OAuth token. Its body is a secret.
struct TokenRequest {
  std::string url;
  std::string form;
};

// From a service account's key file, or the file of `gcloud auth application-default login`.
Result<TokenRequest> parse_google_file(std::string_view json);

Result<Credentials> parse_token_reply(long status, std::string_view json);

// HMAC keys, or else an OAuth token, in the order of docs/providers.md.
Result<Credentials> find_google_credentials(bool from_instance, Http& http);

}  // namespace ckptfs::blob
