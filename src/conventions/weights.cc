#include "ckptfs/conventions/weights.h"

#include "ckptfs/conventions/names.h"
#include "words.h"

namespace ckptfs::conventions {
namespace {

bool has_optimizer_word(std::string_view name) {
  // "opt" is also a family of models: "opt-125m", "opt_model".
  return has_word(name, {"optimizer", "optimizers", "optim", "optims"}) ||
         (has_word(name, {"opt"}) && !has_word(name, {"m", "b", "model", "decoder"}));
}

template <class Test>
bool any_name_in(std::string_view path, const Test& test) {
  for (size_t begin = 0, end = 0; end != path.npos; begin = end + 1) {
    end = path.find('/', begin);
    if (test(path.substr(begin, end - begin))) return true;
  }
  return false;
}

std::string_view last_of(std::string_view tensor) { return tensor.substr(tensor.rfind('.') + 1); }

}  // namespace

bool is_optimizer_path(std::string_view path) {
  return any_name_in(path, [](std::string_view name) {
    const bool has_both = name.starts_with("model_optim_rng") || has_word(name, {"and", "with"});
    return name.ends_with(".pdopt") || (has_optimizer_word(name) && !has_both);
  });
}

bool is_parameter(std::string_view tensor) {
  const std::string_view last = last_of(tensor);
  return (is_one_of(last, {"w", "b"}) ||
          has_word(last, {"weight", "bias", "kernel", "embedding"})) &&
         !has_optimizer_word(tensor) && !has_word(tensor, {"exp", "momentum", "mu", "nu"}) &&
         !tensor.starts_with("callbacks.") && !has_word(last, {"mask", "masked", "min", "max"});
}

bool is_under_a_model(std::string_view tensor) {
  const std::string_view first = tensor.substr(0, tensor.find('.'));
  return first != tensor && is_one_of(first, {"model", "module", "net", "state_dict", "model_state",
                                              "model_state_dict", "params", "weights"});
}

bool is_partitioned_weight(std::string_view tensor) {
  return tensor.find("fp32_flat_groups") != tensor.npos;
}

bool may_be_infinite(std::string_view tensor) {
  // GPT-2 and its copies call their causal mask so.
  return !is_parameter(tensor) || tensor.ends_with("attn.bias") ||
         tensor.ends_with("attention.bias");
}

bool is_weight(const TensorPlace& tensor) {
  const std::string_view name = tensor.name, last = last_of(name);
  if (is_parameter(name) || is_partitioned_weight(name)) return true;
  const bool is_beside_weights = any_name_in(tensor.path, [](std::string_view one) {
    return (is_companion_name(one) && !one.starts_with("data.")) || is_settings_name(one);
  });
  const bool is_bookkeeping =
      last.starts_with('_') || (has_word(last, {"mask", "masked", "min", "max", "best"}) &&
                                !has_word(last, {"token", "embed"}));
  const bool is_other_state =
      has_optimizer_word(name) || name.starts_with("callbacks.") || name.starts_with("loops.") ||
      name.find("exp_avg") != name.npos || last == "momentum_buffer" ||
      has_word(name, {"scheduler", "schedulers", "scaler", "rng", "metric", "metrics", "losses",
                      "history"}) ||
      (tensor.is_scalar &&
       has_word(last, {"loss", "score", "step", "epoch", "lr", "acc", "accuracy", "norm"}));
  return !is_beside_weights && !is_bookkeeping && !is_other_state &&
         (!tensor.file_has_a_model || is_under_a_model(name));
}

}  // namespace ckptfs::conventions
