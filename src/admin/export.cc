#include "ckptfs/base/units.h"
#include "exporter.h"
#include "handlers.h"

namespace ckptfs::admin {

Result<Json> run_export(const Context& context, const Json& request) {
  Listing damaged{SIZE_MAX};
  const auto note = [&](const std::string& path, const Error& cause) {
    damaged.add({{"path", as_utf8(path)}, {"cause", as_utf8(cause.message)}});
  };
  const Exported exported =
      TRY(export_tree(context.volume.filesystem(), bytes_field(request, "path"),
                      bytes_field(request, "target"), context.progress, note));
  return Json{
      {"files", exported.files}, {"bytes", exported.bytes}, {"damaged", std::move(damaged.items)}};
}

}  // namespace ckptfs::admin
