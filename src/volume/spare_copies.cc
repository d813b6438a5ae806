#include "spare_copies.h"

#include "ckptfs/remote/identity.h"
#include "format_record.h"

namespace ckptfs::volume {
namespace {

struct Kept {
  const char* name;
  bool (*is_damaged)(std::string_view text);
};

constexpr std::array kKept = {
    Kept{"format.json",
         [](std::string_view text) { return check_format_record(text, "").is(Errc::corrupt); }},
    Kept{"bucket.json", [](std::string_view text) { return !remote::decode_config(text); }},
};

std::string copies_of(const std::string& store) { return store + "/backups"; }

Result<std::string> read(Disk& disk, const std::string& folder, const Kept& file) {
  return read_small_file(disk, folder + "/" + file.name, kMaxFormatRecordSize);
}

Status write(Disk& disk, const std::string& folder, const Kept& file, std::string_view text) {
  TRY(replace_file(disk, folder + "/" + file.name, text));
  return disk.sync_directory(folder);
}

}  // namespace

Status keep_spare_copies(Disk& disk, const std::string& store) {
  for (const Kept& file : kKept) {
    const Result<std::string> text = read(disk, store, file);
    if (text.is(Errc::not_found) || read(disk, copies_of(store), file).value_or("") == TRY(text))
      continue;
    if (const Status made = disk.make_directory(copies_of(store)); !made.is(Errc::exists)) {
      TRY(made);
      TRY(disk.sync_directory(store));
    }
    TRY(write(disk, copies_of(store), file, *text));
  }
  return {};
}

bool has_spare_copies(Disk& disk, const std::string& store) {
  return check_format_record(read(disk, copies_of(store), kKept[0]).value_or(""), "").has_value();
}

Result<std::vector<std::string>> restore_spare_copies(Disk& disk, const std::string& store,
                                                      bool dry_run) {
  std::vector<std::string> restored;
  for (const Kept& file : kKept) {
    const Result<std::string> copy = read(disk, copies_of(store), file);
    const Result<std::string> text = read(disk, store, file);
    if (!copy || file.is_damaged(*copy) || (text && !file.is_damaged(*text))) continue;
    restored.emplace_back(file.name);
    if (dry_run) continue;
    const std::string path = store + "/" + file.name;
    if (!text.is(Errc::not_found)) TRY(disk.rename(path, path + ".damaged"));
    TRY(write(disk, store, file, *copy));
  }
  return restored;
}

}  // namespace ckptfs::volume
