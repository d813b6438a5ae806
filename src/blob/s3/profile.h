#pragma once

#include <map>
#include <string>

#include "ckptfs/base/result.h"

namespace ckptfs::blob {

using Profile = std::map<std::string, std::string>;

// Empty if it is not set.
std::string environment(const char* name);

// One section of a file in the AWS tools' dialect, which has nested values and no inline comments.
// Returns whether the file has it.
bool read_section(std::string_view text, std::string_view section, Profile& into);

// The AWS profile's files. Paths are resolved at construction, as a daemon changes directory.
class ProfileFiles {
 public:
  ProfileFiles();

  const std::string& name() const { return name_; }
  Result<Profile> read() const;

 private:
  std::string name_;
  std::string config_path_;
  std::string credentials_path_;
};

}  // namespace ckptfs::blob
