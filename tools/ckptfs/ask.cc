#include "ask.h"

#include <filesystem>

#include "bucket_options.h"
#include "ckptfs/admin/closed_store.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/base/units.h"
#include "ckptfs/fuse/client.h"
#include "ckptfs/fuse/mounts.h"

namespace ckptfs::cli {

Result<Json> ask_mount(const std::string& path, Json request, std::string label) {
  ProgressBar bar(std::move(label));
  return fuse::ask_mount(path, std::move(request), std::bind_front(&ProgressBar::show, &bar));
}

Result<Json> ask_store(const std::string& path, const Arguments& arguments, const Json& request,
                       std::string label, bool edits) {
  remote::Options bucket = TRY(bucket_options_of(arguments));
  ProgressBar bar(std::move(label));
  const auto show = std::bind_front(&ProgressBar::show, &bar);
  const std::string below = arguments.has(kPathInStore) ? arguments[kPathInStore] : "";
  if (!is_url(path))
    return admin::ask_store({fuse::resolve_path(path), below, bucket, edits}, request, show);
  bucket.url = path;
  return admin::ask_bucket(bucket, below, request, show);
}

Status with_progress_bar(std::string label, const Progress& progress,
                         const std::function<Status()>& work) {
  ProgressBar bar(std::move(label));
  return admin::watch(progress, work, std::bind_front(&ProgressBar::show, &bar));
}

bool names_a_store(const std::string& path) {
  return is_url(path) || (volume::Folder::features_of(system_disk(), path) &&
                          !fuse::mount_of(fuse::resolve_path(path)));
}

Status check_not_in_a_mount(const std::string& path) {
  const std::optional<fuse::Mount> mount = fuse::mount_holding(fuse::resolve_path(path));
  if (!mount || volume::Folder::features_of(system_disk(), path)) return {};
  return fail(Errc::invalid, "{} is in a mount, and not a store; the store is {}", printable(path),
              printable(mount->store));
}

std::vector<Parameter> in_mount_or_store(Parameter subject, std::vector<Parameter> others) {
  subject.help += ", a store that is not mounted, or a bucket's URL";
  others.insert(
      others.begin(),
      {subject, optional_positional(kPathInStore, "After a store or a URL: a path in it")});
  others.insert(others.end(), {key_file_option(), instance_credentials_flag()});
  return others;
}

Result<Arguments> check_path_in_store(const Arguments& arguments) {
  const char* const name = arguments.has("DIR") ? "DIR" : "PATH";
  const std::string& first = arguments[name];
  if (is_url(first) || volume::Folder::features_of(system_disk(), first)) return arguments;
  if (arguments.has(kPathInStore))
    return fail(Errc::invalid, "'{}' is one argument too many, since {} is no store",
                arguments[kPathInStore], first);
  const std::filesystem::path whole = fuse::resolve_path(first);
  if (fuse::mount_holding(whole)) return arguments;
  for (auto above = whole.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (!volume::Folder::features_of(system_disk(), above)) continue;
    Arguments::Values values = arguments.values();
    values[name] = {above};
    values[kPathInStore] = {whole.lexically_relative(above)};
    return Arguments(std::move(values));
  }
  return arguments;
}

Result<Json> ask_about_directory(const Arguments& arguments, Json request, std::string label) {
  const std::string& path = arguments["DIR"];
  Json result = TRY(names_a_store(path) ? ask_store(path, arguments, request, std::move(label))
                                        : ask_mount(path, std::move(request), std::move(label)));
  if (result.contains("hindrance"))
    tell("this may be out of date: " + result["hindrance"].get<std::string>());
  result.erase("hindrance");
  return result;
}

Result<Json> ask_mount_or_store(const std::string& path, const Arguments& arguments, Json request,
                                std::string label) {
  if (is_url(path) || !fuse::mount_holding(fuse::resolve_path(path))) {
    const std::optional<fuse::Mount> mount = fuse::mount_of(fuse::resolve_path(path));
    Result<Json> result = ask_store(path, arguments, request, std::move(label));
    if (!result.is(Errc::busy) || !mount) return result;
    return fail(Errc::busy, "{}; name that mount instead", result.error().message);
  }
  return ask_mount(path, std::move(request), std::move(label));
}

std::string bytes_field(std::string_view bytes) { return to_hex(bytes_of(bytes)); }

void print_result(const Arguments& arguments, const Json& result, void (*for_people)(const Json&)) {
  if (!arguments.has("--json")) return for_people(result);
  fmt::print("{}\n", result.dump(2, ' ', false, Json::error_handler_t::replace));
}

std::string number_text(const Json& number) {
  if (number.is_null()) return "-";
  return number.is_number_float() ? fmt::format("{:.4g}", number.get<double>()) : number.dump();
}

std::string size_text(const Json& bytes) {
  if (bytes >= 0) return format_size(bytes.get<uint64_t>());
  return "-" + format_size(0 - static_cast<uint64_t>(bytes.get<int64_t>()));
}

}  // namespace ckptfs::cli
