#include "ask.h"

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
                       std::string label) {
  remote::Options bucket = TRY(bucket_options_of(arguments));
  ProgressBar bar(std::move(label));
  const auto show = std::bind_front(&ProgressBar::show, &bar);
  if (!is_url(path)) return admin::ask_store(fuse::resolve_path(path), bucket, request, show);
  bucket.url = path;
  return admin::ask_bucket(bucket, arguments.has(kPathInBucket) ? arguments[kPathInBucket] : "",
                           request, show);
}

Status check_not_in_a_mount(const std::string& path) {
  const std::optional<fuse::Mount> mount = fuse::mount_holding(fuse::resolve_path(path));
  if (!mount || volume::Folder::features_of(system_disk(), path)) return {};
  return fail(Errc::invalid, "{} is in a mount, and not a store; the store is {}", printable(path),
              printable(mount->store));
}

std::vector<Parameter> in_mount_or_bucket(Parameter subject, std::vector<Parameter> others) {
  subject.help += ", or a bucket's URL";
  others.insert(others.begin(),
                {subject, optional_positional(kPathInBucket, "After a URL: a path in its store")});
  others.insert(others.end(), {key_file_option(), instance_credentials_flag()});
  return others;
}

Result<Arguments> check_path_in_bucket(const Arguments& arguments) {
  const std::string& first = arguments[arguments.has("DIR") ? "DIR" : "PATH"];
  if (is_url(first) || !arguments.has(kPathInBucket)) return arguments;
  return fail(Errc::invalid, "'{}' is one argument too many", arguments[kPathInBucket]);
}

Result<Json> ask_mount_or_bucket(const Arguments& arguments, Json request, std::string label) {
  const std::string& path = arguments["DIR"];
  Json result = TRY(is_url(path) ? ask_store(path, arguments, request, std::move(label))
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

std::string size_text(const Json& bytes) {
  if (bytes >= 0) return format_size(bytes.get<uint64_t>());
  return "-" + format_size(0 - static_cast<uint64_t>(bytes.get<int64_t>()));
}

}  // namespace ckptfs::cli
