#pragma once

#include "command.h"

namespace ckptfs::cli {

// What a config file or -o calls a parameter: "cache-size", "mountpoint".
std::string setting_name(const Parameter& parameter);

// Null if there is none. An underscore may stand for a dash.
const Parameter* find_setting(const std::vector<Parameter>& parameters, std::string name);

// A flag takes "true" or "false".
Status check_value(const Parameter& parameter, const std::string& value);

// Reads a TOML file of at most 16 KiB, as if its settings had been given on the command line.
// Relative paths are relative to the file's folder. An error names the line.
Result<Arguments::Values> read_config(const std::string& path,
                                      const std::vector<Parameter>& parameters);

}  // namespace ckptfs::cli
