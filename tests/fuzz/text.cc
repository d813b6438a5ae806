// Text from people and from the system: sizes, durations, names to show, and the table of mounts.

#include "ckptfs/base/text.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/units.h"
#include "ckptfs/fuse/mounts.h"
#include "target.h"

namespace ckptfs::fuzz {
namespace {

enum Mode : uint8_t { kSize, kDuration, kName, kMounts, kModes };

void check_refusal(const Error& error) {
  CHECK(error.code == Errc::invalid && printable(error.message) == error.message);
}

void check_size(std::string_view text) {
  const Result<uint64_t> size = parse_size(text);
  if (!size) return check_refusal(size.error());
  CHECK(*size <= INT64_MAX);
  if (*size >= kGiB * kMiB / 2) return;  // It may be shown in a unit that is too large to type.
  const uint64_t shown = must(parse_size(format_size(*size)));
  CHECK(std::max(shown, *size) - std::min(shown, *size) <= *size / 19);
}

void check_duration(std::string_view text) {
  const Result<uint64_t> seconds = parse_duration(text);
  if (!seconds) return check_refusal(seconds.error());
  CHECK(*seconds <= UINT32_MAX && must(parse_duration(format_duration(*seconds))) == *seconds);
}

void check_name(std::string_view name) {
  const std::string line = printable(name);
  CHECK(std::ranges::none_of(bytes_of(line), [](uint8_t c) { return c < ' ' || c == 0x7f; }));
  CHECK(printable(line) == line && as_utf8(line) == line && printable(as_utf8(name)) == line);
  CHECK(from_hex(to_hex(bytes_of(name))) == name && from_hex(name).size() <= name.size() / 2);
}

std::optional<fuse::Mount> mount_in(std::string_view table, const std::string& path) {
  const Descriptor file(::memfd_create("mounts", MFD_CLOEXEC));
  CHECK(::write(file.get(), table.data(), table.size()) == std::ssize(table));
  return fuse::mount_holding(path, fmt::format("/proc/self/fd/{}", file.get()));
}

// As the kernel writes a field.
std::string escaped(std::string_view field) {
  std::string text;
  for (const char c : field) {
    const bool special = std::string_view(" \t\n\\").find(c) != std::string_view::npos;
    text += special ? fmt::format("\\{:03o}", static_cast<int>(c)) : std::string(1, c);
  }
  return text;
}

void check_mounts(std::string_view text) {
  const std::string path =
      "/" + std::string(text.substr(0, std::min<size_t>(text.find('\0'), 999)));
  const std::string table(text.substr(std::min(text.size(), path.size())));
  if (const auto mount = mount_in(table, path)) CHECK(is_within(path, mount->mountpoint));
  if (table.find('\0') != std::string::npos) return;  // It would hide the end of its line.

  // The last mount on the path itself wins, whatever came before.
  const std::string line = fmt::format("\n{0} {0} fuse.ckptfs rw 0 0\n", escaped(path));
  const auto ours = mount_in(table + line, path);
  CHECK(ours && ours->store == path && ours->mountpoint == path);
  CHECK(!mount_in(table + line + "none " + escaped(path) + " tmpfs rw 0 0\n", path));
}

void run(std::string_view input) {
  WireReader in(input);
  constexpr std::array kChecks = {check_size, check_duration, check_name, check_mounts};
  const auto check = kChecks[in.byte() % kModes];
  check(text_of(exact(in.rest())));
}

Seeds seeds() {
  Seeds all;
  const auto add = [&](Mode mode, std::string_view text) {
    all.push_back(WireWriter().byte(mode).raw(text).take());
  };
  for (const char* size : {"4096", "512m", "1.5G", "4 GiB", "8388607T"}) add(kSize, size);
  for (const char* time : {"90", "15min", "1.5h", "2 weeks", "1h30m"}) add(kDuration, time);
  for (const char* name : {"a\nb\xff", "\u00e9\u0085\u20ac\U0001f600", "6162"}) add(kName, name);
  add(kMounts, std::string("mnt/a b/run") + '\0' +
                   "/dev/vda / ext4 rw 0 0\n/store /mnt/a\\040b fuse.ckptfs rw,nosuid 0 0\n"
                   "none /mnt/a\\040b/run/tmp tmpfs rw 0 0\n");
  return all;
}

}  // namespace

const Target text_target{seeds, run};

}  // namespace ckptfs::fuzz
