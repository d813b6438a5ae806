#include "host_defaults.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <string>

namespace ckptfs::cli {
namespace {

void default_to_first_of(const char* variable, std::initializer_list<const char*> paths) {
  const char* const given = std::getenv(variable);
  if (given != nullptr && *given != '\0') return;
  const auto* const found =
      std::ranges::find_if(paths, [](const char* path) { return ::access(path, R_OK) == 0; });
  if (found != paths.end()) ::setenv(variable, *found, /*replace=*/1);
}

// A daemon reads these files again after it has left its working directory.
void make_absolute(const char* variable) {
  const char* const given = std::getenv(variable);
  if (given == nullptr || *given == '\0') return;
  std::string path = given;
  if (const char* home = std::getenv("HOME"); home != nullptr && path.starts_with("~/"))
    path.replace(0, 1, home);
  std::error_code failed;
  path = std::filesystem::absolute(path, failed);
  if (!failed) ::setenv(variable, path.c_str(), /*replace=*/1);
}

}  // namespace

const std::vector<std::string>& given_environment() {
  static const std::vector<std::string> variables = [] {
    std::vector<std::string> all;
    for (char** variable = environ; *variable != nullptr; ++variable) all.emplace_back(*variable);
    return all;
  }();
  return variables;
}

void point_libraries_at_the_host() {
  given_environment();
  // Python environments set this variable, and a shell profile may keep it after they are gone.
  if (const char* file = std::getenv("SSL_CERT_FILE"); file != nullptr && ::access(file, R_OK) != 0)
    ::unsetenv("SSL_CERT_FILE");
  default_to_first_of("SSL_CERT_FILE",
                      {"/etc/ssl/certs/ca-certificates.crt",                 // Debian, Arch
                       "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // RHEL, Fedora
                       "/etc/pki/tls/certs/ca-bundle.crt",
                       "/etc/ssl/ca-bundle.pem",  // SUSE
                       "/etc/ssl/cert.pem"});
  default_to_first_of("SSL_CERT_DIR", {"/etc/ssl/certs"});
  default_to_first_of("PGSYSCONFDIR", {"/etc/postgresql-common", "/etc"});
  for (const char* variable :
       {"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS",
        "CLOUDSDK_CONFIG"}) {
    make_absolute(variable);
  }
}

}  // namespace ckptfs::cli
