#pragma once

namespace ckptfs::cli {

// The bundled libraries were not built for this host. This tells them, through the environment,
// where its certificates and libpq's settings are, unless the user has, and makes the paths of
// credentials absolute. Call it before threads start.
void point_libraries_at_the_host();

}  // namespace ckptfs::cli
