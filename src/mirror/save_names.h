#pragma once

#include <string>
#include <string_view>

// What a path alone says about the save that a file belongs to.
namespace ckptfs::mirror {

bool is_log(std::string_view path);
bool is_named_for_tensors(std::string_view path);
// Tensors, a shard, an optimizer's state or a closing file.
bool is_named_as_a_member(std::string_view path);
// Whether the file, or its save's directory, is expected to be renamed.
bool is_temporary(std::string_view path);
bool is_numbered_directory(std::string_view path);

// The same for the files of one save. A file that shows no sign of a save has a key of its own.
std::string save_key(std::string_view path, bool has_tensors);
// Whether the next save is expected to have another key.
bool is_key_of_a_step(std::string_view key);

}  // namespace ckptfs::mirror
