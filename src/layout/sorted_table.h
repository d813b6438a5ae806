#pragma once

#include <functional>
#include <string_view>

namespace ckptfs::layout {

using OnTableEntry = std::function<bool(std::string_view key, std::string_view value)>;

// Visits the entries of an uncompressed table in LevelDB's format, in order. False if the table is
// odd or `visit` returns false. Checksums are not checked.
bool for_each_table_entry(std::string_view table, const OnTableEntry& visit);

}  // namespace ckptfs::layout
