#pragma once

#include <string>

#include "ckptfs/base/result.h"
#include "ckptfs/volume/folder.h"

// The file that makes a folder a store, and says what it takes to read it.
namespace ckptfs::volume {

constexpr size_t kMaxFormatRecordSize = 64 << 10;

std::string new_format_record(Features features = {});

// The record with its version set to kFormatVersion. `text` must have passed the check.
std::string upgraded_format_record(std::string_view text);

// Errors begin with `path`, the store's.
Result<Features> check_format_record(std::string_view text, const std::string& path);

}  // namespace ckptfs::volume
