#include "parser.h"

namespace ckptfs::formats {

bool Findings::add(Tensor tensor) {
  if (tensor.size == 0) return true;
  if (tensors.size() == kMaxTensors) return false;
  named |= !tensor.name.empty();
  tensor.name =
      tensor.name.empty() ? std::to_string(tensors.size()) : tensor.name.substr(0, kMaxNameSize);
  tensors.push_back(std::move(tensor));
  return true;
}

bool Findings::describe(View view) {
  if (!views) return true;
  if (views->size() == kMaxTensors || view.shape.size() > kMaxRank) return false;
  views->push_back(std::move(view));
  return true;
}

bool take_tensor(Input& input, Findings& findings, Tensor tensor) {
  tensor.offset = input.offset();
  return input.jump(tensor.size) && findings.add(std::move(tensor));
}

}  // namespace ckptfs::formats
