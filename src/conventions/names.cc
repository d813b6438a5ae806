#include "framework.h"

namespace ckptfs::conventions {
namespace {

// ".pth.tar" counts as one extension.
size_t extension_at(std::string_view name) {
  if (name.ends_with(".pth.tar")) return name.size() - std::string_view(".pth.tar").size();
  const size_t dot = name.rfind('.');
  const bool lettered = dot != name.npos && dot + 1 < name.size() && name[dot + 1] > '9';
  return lettered ? dot : name.size();
}

bool has_tensor_extension(std::string_view name) {
  return ends_with_one_of(name, {".pt", ".pth", ".pth.tar", ".ckpt", ".bin", ".safetensors",
                                 ".keras", ".h5", ".gguf", ".msgpack"});
}

bool has_model_word(std::string_view name) {
  return is_step_name(name) || has_word(name, {"model", "checkpoint", "ckpt", "params", "weights",
                                               "state", "agent", "policy"});
}

bool is_container(std::string_view name) {
  if (!is_one_of(name.substr(extension_at(name)), {"", ".pkl", ".pickle", ".zip", ".tar", ".npz"}))
    return false;
  const bool named = has_model_word(name) || role_of(name) > Role::plain ||
                     has_word(name, {"best", "optimizer", "optim"});
  return named && !is_evaluation_name(name);
}

// Whether the token is a number that tells one part of a save from another.
bool is_part_number(std::string_view name, const Tokens& tokens, size_t i) {
  // "mp_rank_00_001" has two.
  while (name.starts_with("mp_rank_") && i > 0 && tokens[i].is_number() &&
         !is_count_at(tokens, i + 2) && tokens[i - 1].is_number() && name[tokens[i - 1].end] == '_')
    --i;
  if (!tokens[i].is_number()) return false;
  if (is_count_at(tokens, i + 2)) return true;
  return i > 0 && (is_part_word(tokens[i - 1].text) ||
                   (tokens[i - 1].text == "state" && name.starts_with("rng_")) ||
                   (tokens[i - 1].text == "model" && name.starts_with("layer")));
}

bool is_random_name(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find('.'));
  return stem.size() == 11 && stem.starts_with("tmp") &&
         stem.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == stem.npos;
}

}  // namespace

Kind kind_of(std::string_view name) {
  if (ends_with_one_of(name, {".part", ".partial", ".incomplete", ".crdownload", ".aria2"}))
    return Kind::download;
  const std::string final = final_of(name);
  if (const std::optional<Kind> kind = ask_frameworks(&Framework::kind_of, final)) return *kind;
  if (final.find("tfevents") != final.npos || final == "log" ||
      ends_with_one_of(final, {".log", ".out", ".err", ".jsonl", ".csv", "log.txt"}))
    return Kind::log;
  if (has_tensor_extension(final)) return Kind::tensors;
  if (final == name && pointer_of(final)) return Kind::pointer;
  return is_container(final) ? Kind::container : Kind::other;
}

std::optional<std::string> final_name(std::string_view name) {
  if (auto final = ask_frameworks(&Framework::final_name, name)) return final;
  if (name.starts_with(".tmp")) return "";
  // What follows is at most a random suffix, never an extension.
  if (const size_t at = name.rfind(".tmp"); at != name.npos) {
    const std::string_view rest = name.substr(at + 4);
    if (rest != "l" && rest.find('.') == rest.npos) return std::string(name.substr(0, at));
  }
  const size_t dot = has_tensor_extension(name) ? extension_at(name) : name.size();
  const std::string_view stem = name.substr(0, dot);
  if (stem == "tmp" && dot < name.size()) return std::string(name.substr(dot));
  for (const std::string_view suffix : {"_temp", "_tmp", "-tmp"}) {
    if (stem.ends_with(suffix) && (suffix != "_temp" || dot == name.size()))
      return std::string(stem.substr(0, dot - suffix.size())).append(name.substr(dot));
  }
  return std::nullopt;
}

Role role_of(std::string_view name) {
  if (is_random_name(name)) return Role::scratch;
  if (name.ends_with('~') ||
      has_word(name, {"bak", "backup", "old", "prev", "previous", "orig", "copy"}))
    return Role::backup;
  if (has_word(name, {"best", "ema", "swa", "avg", "averaged", "pretrained"})) return Role::copy;
  if (has_word(name, {"final"})) return Role::final;
  if (has_word(name, {"last", "latest"})) return Role::last;
  const bool overwritten = is_one_of(name.substr(0, extension_at(name)), {"checkpoint", "ckpt"});
  return overwritten ? Role::last : Role::plain;
}

bool is_discard_name(std::string_view name) {
  return has_word(name, {"del", "delete", "deleted", "deleting", "remove", "removing", "trash"});
}

std::optional<Part> part_of(std::string_view name) {
  if (auto part = ask_frameworks(&Framework::part_of, name)) return part;
  const Tokens tokens = tokens_of(name);
  Part part{std::string(name)};
  for (size_t i = tokens.size(); i-- > 0;) {
    if (is_count_at(tokens, i)) part.count = tokens[i].value();
    if (!is_part_number(name, tokens, i)) continue;
    part.shared.replace(tokens[i].begin, tokens[i].text.size(), "*");
    part.number = tokens[i].value();
  }
  part.sure = part.count.has_value();
  return part.shared != name ? std::optional(part) : std::nullopt;
}

std::string without_count(std::string_view name) {
  const Tokens tokens = tokens_of(name);
  std::string rest(name);
  for (size_t i = tokens.size(); i-- > 1;) {
    if (tokens[i].is_number() && tokens[i - 1].text == "of")
      rest.erase(tokens[i].begin, tokens[i].end - tokens[i].begin);
  }
  return rest;
}

uint64_t share_count(std::string_view name) {
  return ask_frameworks(&Framework::share_count, name).value_or(0);
}

bool is_companion_name(std::string_view name) {
  if (name.ends_with(".pdopt") || name.starts_with("data.") || name.starts_with("random_states") ||
      name.ends_with("train_state.pt"))
    return true;
  return has_word(name, {"optimizer", "optim", "opt", "scheduler", "scaler", "rng", "dataloader",
                         "sampler", "recipe"}) &&
         !name.starts_with("model_optim_rng") && !name.starts_with("model_and_") &&
         !name.starts_with("opt-");
}

bool is_settings_name(std::string_view name) {
  const Tokens tokens = tokens_of(name.substr(0, extension_at(name)));
  return !tokens.empty() && !is_step_name(name) &&
         is_one_of(tokens.back().text,
                   {"args", "arguments", "config", "hparams", "hyperparameters"});
}

bool is_bare_weights_name(std::string_view name) {
  return ends_with_one_of(name, {"model.safetensors", "model.bin"});
}

bool suggests_closing(std::string_view name) {
  return has_word(name, {"done", "complete", "completed", "finished", "success", "commit", "meta",
                         "metadata", "manifest", "state", "step"});
}

bool suggests_weights(std::string_view name) {
  return has_word(name, {"model", "weights", "params"});
}

bool suggests_checkpoint(std::string_view name) {
  return role_of(name) != Role::plain ||
         has_word(name, {"checkpoint", "ckpt", "state", "save", "saved", "snapshot", "resume"});
}

bool is_evaluation_name(std::string_view name) {
  return has_word(name, {"eval", "evals", "evaluation", "result", "results", "metric", "metrics",
                         "score", "scores", "sample", "samples", "preds", "predictions"}) ||
         ends_with_one_of(name, {".png", ".jpg", ".jpeg", ".gif", ".mp4", ".wav", ".html"});
}

bool is_data_set_name(std::string_view name) {
  const Tokens tokens = tokens_of(name);
  return !tokens.empty() &&
         is_one_of(tokens[0].text,
                   {"train", "test", "val", "valid", "validation", "dev", "data"}) &&
         part_of(name).value_or(Part()).count;
}

bool vouches_for_tensors(std::string_view name) {
  if (kind_of(name) != Kind::tensors) return false;
  const std::string final = final_of(name);
  return !ends_with_one_of(final, {".bin", ".h5", ".msgpack"}) || has_model_word(final) ||
         is_companion_name(final);
}

bool may_be_empty(std::string_view name) { return ask_frameworks(&Framework::may_be_empty, name); }

bool is_document_name(std::string_view name) { return name.ends_with(".json"); }

bool describes_a_save(std::string_view name) {
  return kind_of(name) == Kind::closing || is_document_name(name) || name.ends_with(".pkl");
}

bool claims_its_directory(std::string_view name) {
  return ask_frameworks(&Framework::claims_its_directory, name);
}

bool is_standalone_name(std::string_view name) {
  const Role role = role_of(name);
  return role != Role::plain && role != Role::scratch && name.find("ema") == name.npos;
}

bool is_final_directory_name(std::string_view name) {
  return role_of(name) == Role::final && (name == "final" || kind_of(name) == Kind::container) &&
         name.size() <= std::string_view("final_checkpoint").size();
}

bool is_whole_save_name(std::string_view name) {
  return role_of(name) != Role::plain || name.starts_with("ckpt") || name.starts_with("checkpoint");
}

bool may_be_scratch_folder(std::string_view name) { return name.ends_with("_temp"); }

bool is_main_file_name(std::string_view name) { return name.starts_with("model-"); }

bool is_file_tool(std::string_view command) {
  return is_one_of(command, {"cp",
                             "mv",
                             "rm",
                             "find",
                             "rsync",
                             "scp",
                             "sftp",
                             "sftp-server",
                             "tar",
                             "unzip",
                             "curl",
                             "wget",
                             "wget2",
                             "aria2c",
                             "axel",
                             "lftp",
                             "rclone",
                             "s5cmd",
                             "aws",
                             "gsutil",
                             "azcopy",
                             "hf",
                             "huggingface-cli",
                             "git",
                             "git-lfs"});
}

}  // namespace ckptfs::conventions
