#pragma once

#include <string>

#include "ckptfs/base/result.h"

namespace ckptfs::blob {

// A profile in the AWS tools' two files, as the SDK last read them. Thread-safe.
class Profile {
 public:
  // Reads the files again, and returns the profile of AWS_PROFILE, or the default one.
  static Result<Profile> load_chosen();

  explicit Profile(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  bool exists() const;

  // Empty if it is not set.
  std::string operator[](const std::string& key) const;

  // From the environment, the profile's `services` section or the profile. Empty for AWS's own.
  std::string endpoint_of(const std::string& service) const;

 private:
  std::string name_;
};

}  // namespace ckptfs::blob
