#pragma once

#include <functional>
#include <string_view>

namespace ckptfs::formats {

constexpr std::string_view kTableMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";  // Ends a table.

using OnTableEntry = std::function<bool(std::string_view key, std::string_view value)>;

// Visits the entries of an uncompressed table in LevelDB's format, in order. False if the table is
// odd or `visit` returns false. Checksums are not checked.
bool for_each_table_entry(std::string_view table, const OnTableEntry& visit);

}  // namespace ckptfs::formats
