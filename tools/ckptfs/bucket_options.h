#pragma once

#include "ckptfs/remote/options.h"
#include "command.h"

// The options of the commands that may meet a bucket.
namespace ckptfs::cli {

inline bool is_url(const std::string& path) { return path.starts_with("s3://"); }

// For a STORE that has to be a folder.
Parameter store_folder(std::string help);

Parameter blobs_option();
Parameter key_file_option();
Parameter instance_credentials_flag();

// Of those above and --cache-size, as far as the command has them.
Result<remote::Options> bucket_options_of(const Arguments& arguments);

}  // namespace ckptfs::cli
