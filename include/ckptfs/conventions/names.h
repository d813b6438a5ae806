#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What one name means, by the general rules and every framework's. docs/internals/saves.md lists
// the spellings. Pure functions.
namespace ckptfs::conventions {

enum class Kind {
  other,
  log,
  tensors,    // By its extension.
  container,  // Named like a checkpoint, but only its bytes can tell: "model.pkl", "step_500".
  closing,    // A framework writes it once the tensors beside it are finished.
  marker,     // Exists for as long as a save is unfinished.
  pointer,    // Says which checkpoint is the latest.
  download,   // A partial download, which its program may resume.
};
Kind kind_of(std::string_view name);  // A temporary name counts as its final one.
inline bool may_hold_tensors(Kind kind) { return kind == Kind::tensors || kind == Kind::container; }

// "ckpt-5" for "ckpt-5_temp"; none if the name is not a temporary one.
std::optional<std::string> final_name(std::string_view name);
inline std::string final_of(std::string_view name) {
  return final_name(name).value_or(std::string(name));
}

// What a save is for, from the least to the most preferred for resuming.
enum class Role {
  scratch,  // As Python's tempfile names it.
  backup,
  copy,  // The best so far, or an average.
  plain,
  last,
  final,
};
Role role_of(std::string_view name);

struct Numbering {
  // The name with '#' for each number that may change from save to save.
  std::string series;
  std::vector<uint64_t> order;  // The epoch, the step, then the other whole numbers of those.
  std::optional<uint64_t> epoch;
  std::optional<uint64_t> step;  // Also a number that stands alone.
};
Numbering numbering_of(std::string_view name);

// Whether the name has a number beside a word such as "step" or "checkpoint".
bool is_step_name(std::string_view name);

// As numbering_of(), but a trailing number counts after any word: "snap5". For a directory that is
// known to have been made for one save.
Numbering numbering_of_directory(std::string_view name);

// A step's name, or "5" and "model-5"; but not "gpt2", "llama-7b", "run-5" or "rank_5".
bool is_numbered_name(std::string_view given);

// A name with a number that may tell one part of a save from another: a shard, rank or layer.
struct Part {
  std::string shared;  // With '*' for each such number.
  uint64_t number = 0;
  std::optional<uint64_t> count;  // M, of "K-of-M".
  bool sure = false;              // If false, it is a part only beside similar names.
};
std::optional<Part> part_of(std::string_view name);
// The name less the M of its "K-of-M", which changes with the number of ranks.
std::string without_count(std::string_view name);

// N, if the file is one of N writers' shares of a larger one. Otherwise 0.
uint64_t share_count(std::string_view name);

// An optimizer's or scheduler's state, or the like, which belongs with the weights beside it.
bool is_companion_name(std::string_view name);
// A job's arguments, which are saved like tensors but are no checkpoint: "training_args.bin".
bool is_settings_name(std::string_view name);

// Whether the name is like "model.safetensors". No job resumes from weights alone, so more files
// may follow.
bool is_bare_weights_name(std::string_view name);

// Weak hints ("DONE", "model.pt", "saved/"), to be used only where a process's behaviour agrees.
bool suggests_closing(std::string_view name);
bool suggests_weights(std::string_view name);
bool suggests_checkpoint(std::string_view name);

// Scores and samples, which a checkpoint can do without.
bool is_evaluation_name(std::string_view name);

// Whether the name is like "train-00003-of-00008.safetensors".
bool is_data_set_name(std::string_view name);

// Whether the name alone shows that a binary file holds tensors. ".bin" does not, since data sets
// use it too.
bool vouches_for_tensors(std::string_view name);
bool may_be_empty(std::string_view name);

// Whether a file of this name is written whole, however slowly, and so is no log.
bool is_document_name(std::string_view name);
// Whether the name is of a small file that describes a save, and whose bytes show if it is whole.
bool describes_a_save(std::string_view name);
// Whether a directory that has a file of this name is one checkpoint, with all that is in it.
bool claims_its_directory(std::string_view name);
// Whether the name is like "best.pt" or "last.pt". An average is not, since it is a part of a save.
bool is_standalone_name(std::string_view name);
// Whether a directory's name is like "final" or "final_model".
bool is_final_directory_name(std::string_view name);
// Whether a directory's name is like "best" or "ckpt_a", and so not that of one part of a save.
bool is_whole_save_name(std::string_view name);
// Whether the name is like "step-5.deleting", which a save gets just before it is removed.
bool is_discard_name(std::string_view name);
// Whether a temporary name is one that people also give to their own scratch folders.
bool may_be_scratch_folder(std::string_view name);
// Whether a file is the one of its group that a framework is given to load.
bool is_main_file_name(std::string_view name);

// Whether the program copies, downloads or deletes other programs' files, perhaps a few at a time.
bool is_file_tool(std::string_view command);

}  // namespace ckptfs::conventions
