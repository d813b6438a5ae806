#include "profile.h"

#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <aws/core/config/EndpointResolver.h>
#include <aws/core/utils/StringUtils.h>

#include "blob/cloud/text.h"
#include "ckptfs/base/disk.h"
#include "ckptfs/base/units.h"
#include "sdk.h"

namespace ckptfs::blob {
namespace {

constexpr size_t kMaxFileSize = kMiB;

// The SDK takes a file that it cannot read for an empty one, and has no bound.
Status check_readable(const std::string& path) {
  const Result<std::string> text = read_small_file(system_disk(), path, kMaxFileSize);
  if (text || text.is(Errc::not_found) || text.is(Errc::not_directory)) return {};
  return fail(Errc::invalid, "{}", text.error().message);
}

// The AWS tools also take keys in capitals, as when they were pasted from a shell.
std::string value_in(const Aws::Config::Profile& profile, const std::string& key) {
  return first_of(
      {profile.GetValue(key), profile.GetValue(Aws::Utils::StringUtils::ToUpper(key.c_str()))});
}

}  // namespace

Result<Profile> Profile::load_chosen() {
  const std::string config = Aws::Auth::GetConfigProfileFilename();
  const std::string credentials =
      Aws::Auth::ProfileConfigFileAWSCredentialsProvider::GetCredentialsProfileFilename();
  TRY(check_readable(config));
  TRY(check_readable(credentials));
  start_sdk();
  Aws::Config::ReloadCachedConfigFile();
  Aws::Config::ReloadCachedCredentialsFile();
  Profile profile(first_of({environment("AWS_PROFILE"), Aws::Auth::GetConfigProfileName()}));
  if (profile.name_ == "default" || profile.exists()) return profile;
  return fail(Errc::invalid, "the profile '{}' of AWS_PROFILE is in neither {} nor {}",
              printable(profile.name_), config, credentials);
}

bool Profile::exists() const {
  return Aws::Config::HasCachedConfigProfile(name_) ||
         Aws::Config::HasCachedCredentialsProfile(name_);
}

std::string Profile::operator[](const std::string& key) const {
  return first_of({value_in(Aws::Config::GetCachedCredentialsProfile(name_), key),
                   value_in(Aws::Config::GetCachedConfigProfile(name_), key)});
}

std::string Profile::endpoint_of(const std::string& service) const {
  return first_of({Aws::Config::EndpointResolver::EndpointSource(service, name_),
                   value_in(Aws::Config::GetCachedCredentialsProfile(name_), "endpoint_url")});
}

}  // namespace ckptfs::blob
