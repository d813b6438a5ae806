#pragma once

#include <string_view>

// Which of a checkpoint's files and tensors are the model's, by their names. Pure functions.
namespace ckptfs::conventions {

// Whether a file at this path within a checkpoint is named as an optimizer's alone.
bool is_optimizer_path(std::string_view path);

// Whether a tensor is named like "fc.weight", and so is a weight wherever it lies.
bool is_parameter(std::string_view tensor);
// Whether it is named like "state_dict.cls_token".
bool is_under_a_model(std::string_view tensor);
// Whether it is where DeepSpeed's third stage has its only copy of the trained weights.
bool is_partitioned_weight(std::string_view tensor);
// Whether a weight may be a bound or a mask, which is infinite on purpose.
bool may_be_infinite(std::string_view tensor);

struct TensorPlace {
  std::string_view path;  // Within the checkpoint.
  std::string_view name;
  bool is_scalar = false;
  bool file_has_a_model = false;  // Some tensor of the file is_under_a_model().
};
// For a tensor of floats.
bool is_weight(const TensorPlace& tensor);

}  // namespace ckptfs::conventions
