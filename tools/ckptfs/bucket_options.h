#pragma once

#include "ckptfs/blob/cloud_url.h"
#include "ckptfs/remote/options.h"
#include "command.h"

// The options of the commands that may meet a bucket.
namespace ckptfs::cli {

inline bool is_url(const std::string& path) { return blob::CloudUrl::is_meant(path); }

// For a STORE that has to be a folder.
Parameter store_folder(std::string help);

// Refuses to make a folder of what was surely meant as a URL or a variable.
Status check_new_store(const std::string& typed);
Parameter blobs_option();
Parameter key_file_option();
Parameter instance_credentials_flag();

// Reads the options above and --cache-size, where the command has them.
Result<remote::Options> bucket_options_of(const Arguments& arguments);

}  // namespace ckptfs::cli
