#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the names that frameworks give their files and directories mean. docs/checkpoints.md lists
// the spellings.
namespace ckptfs::layout {

// "ckpt-5" for "ckpt-5_temp"; none if the name is not a temporary one.
std::optional<std::string> final_name(std::string_view name);
inline std::string final_of(const std::string& name) { return final_name(name).value_or(name); }

// For one of the parts of a save (a shard, rank or layer), a name that all its parts share.
std::optional<std::string> name_without_part(std::string_view name);
inline bool is_part_name(std::string_view name) { return name_without_part(name).has_value(); }

// M, of a name that says "K-of-M".
std::optional<uint64_t> part_count(std::string_view name);

// N, of a name that ends in ".pt-RANK.N", as those of DeepSpeed's fast writer do.
std::optional<uint64_t> writer_count(std::string_view name);

// DLIO's "KIND-EPOCH-STEP-RANK.pt". Dates look the same, so one name alone proves nothing.
struct RankedName {
  std::string save;  // "*-EPOCH-STEP-*.pt"
  uint64_t rank = 0;
};
std::optional<RankedName> ranked_name(std::string_view name);

// "ckpt-5" for the files "ckpt-5.index" and "ckpt-5.data-00000-of-00002".
std::optional<std::string> tensorflow_prefix(std::string_view name);

struct Numbering {
  std::string series;           // The name with '#' for each number.
  std::vector<uint64_t> order;  // The step if one is named, then the other whole numbers.
};
Numbering numbering_of(std::string_view name);

// It has a number after a word such as "step" or "checkpoint".
bool is_step_name(std::string_view name);

// "5" and "model-5", but not "gpt2" or "llama-7b".
bool ends_in_number(std::string_view name);

// "train-00003-of-00008.safetensors".
bool is_data_set_name(std::string_view name);

// It has a word such as "run" or "version", and is no step's name.
bool is_run_name(std::string_view name);

// Its extension is one that checkpoints have; some of those are used for other things too.
bool has_tensor_extension(std::string_view name);

// An optimizer's or scheduler's state, which belongs with the weights beside it.
bool is_companion_name(std::string_view name);

bool is_log_name(std::string_view name);
bool is_pointer_name(std::string_view name);

// As Python's tempfile makes them. Such a file may be staged for a rename, or be meant to stay.
bool is_random_name(std::string_view name);

}  // namespace ckptfs::layout
