#pragma once

#include <string>
#include <vector>

namespace ckptfs::cli {

// The bundled libraries were not built for this host. This tells them, through the environment,
// where its certificates and libpq's settings are, unless the user has, and makes the paths of
// credentials absolute. Call it before threads start.
void point_libraries_at_the_host();

// The environment as it was before that, for a user's program.
const std::vector<std::string>& given_environment();

}  // namespace ckptfs::cli
