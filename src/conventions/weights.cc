#include "ckptfs/conventions/names.h"
#include "words.h"

namespace ckptfs::conventions {
namespace {

bool is_optimizer_word(std::string_view name) {
  // "opt" is also a family of models: "opt-125m", "opt_model".
  return has_word(name, {"optimizer", "optimizers", "optim", "optims"}) ||
         (has_word(name, {"opt"}) && !has_word(name, {"m", "b", "model", "decoder"}));
}

// "optimizer/shard_0.distcp" is an optimizer's too.
template <class Test>
bool any_name_in(std::string_view path, char separator, const Test& test) {
  for (size_t begin = 0, end = 0; end != path.npos; begin = end + 1) {
    end = path.find(separator, begin);
    if (test(path.substr(begin, end - begin))) return true;
  }
  return false;
}

}  // namespace

bool is_optimizer_path(std::string_view path) {
  return any_name_in(path, '/', [](std::string_view name) {
    // DeepSpeed's "mp_rank_00_model_states.pt" and Megatron's "model_optim_rng.pt" have weights.
    const bool has_both = suggests_weights(name) && !has_word(name, {"optimizer"});
    return name.ends_with(".pdopt") || (is_optimizer_word(name) && !has_both);
  });
}

bool is_weight(std::string_view path, std::string_view name, bool is_scalar) {
  const bool is_beside_weights = any_name_in(path, '/', [](std::string_view one) {
    return (is_companion_name(one) && !one.starts_with("data.")) || is_settings_name(one);
  });
  const std::string_view last = name.substr(name.rfind('.') + 1);
  // Masks and running extremes are infinite on purpose, and so is a best loss at first.
  const bool may_be_infinite = has_word(last, {"mask", "masked", "min", "max", "best"}) &&
                               !has_word(last, {"token", "emb", "embed", "embedding", "weight"});
  const bool is_other_state =
      is_optimizer_word(name) || name.starts_with("callbacks.") || name.starts_with("loops.") ||
      name.find("exp_avg") != name.npos || last == "momentum_buffer" ||
      has_word(name, {"scheduler", "schedulers", "scaler", "rng", "metric", "metrics", "losses"});
  return !is_beside_weights && !may_be_infinite && !is_other_state &&
         !(is_scalar &&
           has_word(last, {"loss", "score", "step", "epoch", "lr", "acc", "accuracy"}));
}

}  // namespace ckptfs::conventions
