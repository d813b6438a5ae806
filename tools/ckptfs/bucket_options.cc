#include "bucket_options.h"

#include <filesystem>

namespace ckptfs::cli {
namespace {

Status validate_url(const std::string& text) {
  TRY(blob::CloudUrl::parse(text));
  return {};
}

Status validate_folder(const std::string& text) {
  if (!is_url(text)) return {};
  return fail(Errc::invalid,
              "it must be a local folder; a bucket goes in --blobs of init or recover");
}

Status validate_key_file(const std::string& path) {
  if (std::error_code absent; !std::filesystem::is_fifo(path, absent)) return {};
  return fail(Errc::invalid, "it is a pipe, and must be a file, since it is read more than once");
}

}  // namespace

Parameter store_folder(std::string help) {
  return {Parameter::Kind::positional, "STORE", std::move(help), "", validate_folder};
}

Status check_new_store(const std::string& typed) {
  if (std::error_code absent; std::filesystem::is_directory(typed, absent)) return {};
  // Path libraries turn s3://bucket into s3:/bucket.
  if (typed.find(":/") != std::string::npos || typed.starts_with("s3//") ||
      typed.starts_with("gs//"))
    return fail(Errc::invalid,
                "the store {} looks like a URL; name a folder, or give s3://bucket/prefix to "
                "ckptfs run or init --blobs",
                typed);
  if (typed.find('$') != std::string::npos)
    return fail(Errc::invalid,
                "the store {} holds a $, and no variable is expanded here; write the path out",
                typed);
  return {};
}

Parameter blobs_option() {
  return {Parameter::Kind::option, "--blobs",
          "The store's bucket, as s3://bucket/prefix or gs://bucket/prefix", "URL", validate_url};
}

Parameter key_file_option() {
  return {Parameter::Kind::option, "--key-file",
          "The secret of an encrypted bucket, 32 bytes or more", "FILE", validate_key_file};
}

Parameter instance_credentials_flag() {
  return flag("--instance-credentials",
              "Without other credentials, ask for the container's or the instance's");
}

Result<remote::Options> bucket_options_of(const Arguments& arguments) {
  remote::Options options;
  if (arguments.has("--blobs")) options.url = arguments["--blobs"];
  // Symbolic links stay unresolved, since secret stores replace their targets.
  if (arguments.has("--key-file"))
    options.key_file = std::filesystem::absolute(arguments["--key-file"]);
  options.instance_credentials = arguments.is_on("--instance-credentials");
  if (arguments.has("--cache-size"))
    options.cache_size = TRY(parse_size(arguments["--cache-size"]));
  return options;
}

}  // namespace ckptfs::cli
