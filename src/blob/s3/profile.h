#pragma once

#include <memory>
#include <string>

#include "ckptfs/base/result.h"

struct aws_profile_collection;

namespace ckptfs::blob {

// The text with no byte-order mark, and with only nested values indented. The AWS command line
// takes both, and the SDK's parser neither.
std::string without_margins(std::string_view text);

// A profile in the AWS tools' two files, as they were when it was loaded.
class Profile {
 public:
  // The profile of AWS_PROFILE, or the default one.
  static Result<Profile> load_chosen();

  Profile sibling(std::string name) const { return {files_, std::move(name)}; }
  const std::string& name() const { return name_; }

  // Empty if it is not set.
  std::string operator[](const std::string& key) const;
  std::string nested(const std::string& outer, const std::string& key) const;

  // Whether the variable, or else the key, says "true".
  bool is_on(const char* variable, const std::string& key) const;

  // From the environment, the profile's `services` section or the profile. Empty for AWS's own.
  std::string endpoint_of(const std::string& service) const;

 private:
  Profile(std::shared_ptr<aws_profile_collection> files, std::string name)
      : files_(std::move(files)), name_(std::move(name)) {}

  std::shared_ptr<aws_profile_collection> files_;
  std::string name_;
};

}  // namespace ckptfs::blob
