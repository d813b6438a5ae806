#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace ckptfs::test {

std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& bytes);
void flip_byte(const std::string& path, uint64_t offset);
// Flips a byte of a pack, and ruins the table by which its parity would mend that.
void spoil(const std::string& pack, uint64_t offset);

// Copies a folder that is in use as it was at one moment, in place of `to`. Leaves out reserves.
void copy_while_still(const std::string& from, const std::string& to);

// Polls until the condition holds. False after a time that only a hang would take.
bool eventually(const std::function<bool()>& condition);

}  // namespace ckptfs::test
