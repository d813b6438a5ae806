#pragma once

#include <nlohmann/json.hpp>

#include "ckptfs/admin/commands.h"
#include "command.h"
#include "output.h"

namespace ckptfs::cli {

using admin::Json;

// These run a command, with a progress bar that bears `label`.
Result<Json> ask_mount(const std::string& path, Json request, std::string label);
// The store may also be a bucket's URL.
Result<Json> ask_mount_or_store(const std::string& path, const Arguments& arguments, Json request,
                                std::string label);
Result<Json> ask_store(const std::string& path, const Arguments& arguments, const Json& request,
                       std::string label, bool edits = false);

Status with_progress_bar(std::string label, const Progress& progress,
                         const std::function<Status()>& work);

// For a path that has to be a store's own folder.
Status check_not_in_a_mount(const std::string& path);

// For the commands that take a bucket's URL or a store's folder, and a path in that store, in place
// of `subject`. They also take STORE/PATH, which check_path_in_store() splits in two.
constexpr const char* kPathInStore = "BELOW";
bool names_a_store(const std::string& path);  // One that is not mounted here.
std::vector<Parameter> in_mount_or_store(Parameter subject, std::vector<Parameter> others);
Result<Arguments> check_path_in_store(const Arguments& arguments);
Result<Json> ask_about_directory(const Arguments& arguments, Json request, std::string label);

// A name of any bytes, as a request carries it.
std::string bytes_field(std::string_view bytes);

// As JSON if that was asked for.
void print_result(const Arguments& arguments, const Json& result, void (*for_people)(const Json&));

// A field that counts bytes, for people.
std::string size_text(const Json& bytes);
// A count in full, another number to 4 digits, and null as a dash.
std::string number_text(const Json& number);

}  // namespace ckptfs::cli
