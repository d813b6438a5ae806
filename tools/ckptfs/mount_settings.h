#pragma once

#include "ckptfs/volume/config.h"
#include "command.h"

// A mount's settings. Flags override -o, which overrides the config file.
namespace ckptfs::cli {

std::vector<Parameter> mount_parameters();  // Without --config.
Parameter config_option(std::string help);

// Merges flags, -o and the config file. Only the kernel's options stay in --options.
Result<Arguments> complete_mount(const Arguments& given);

// For a command about a mount: with --config, PATH is its mountpoint if it is mounted and its store
// if not, and its bucket's settings apply.
Result<Arguments> complete_path(const Arguments& given);

bool is_read_only(const Arguments& arguments);
Result<volume::Config> config_of(const Arguments& arguments);

}  // namespace ckptfs::cli
