// PaddlePaddle. Its fleet renames a directory into place; the general rules cover that.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace paddle {

std::optional<Kind> kind_of(std::string_view name) {
  const bool tensors =
      ends_with_one_of(name, {".pdparams", ".pdopt", ".pdiparams", "_paddle_fleet_param__"});
  return tensors ? std::optional(Kind::tensors) : std::nullopt;
}

}  // namespace paddle
}  // namespace

const Framework kPaddle{.name = "Paddle", .kind_of = paddle::kind_of};

}  // namespace ckptfs::conventions
