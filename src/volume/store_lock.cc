#include "ckptfs/volume/store_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <sstream>

#include "ckptfs/base/disk.h"
#include "ckptfs/base/hash.h"

namespace ckptfs::volume {
namespace {

// The file is overwritten in place, so that a beat needs no free space. It is blank once released.
constexpr size_t kFileSize = 128;
constexpr std::chrono::seconds kBeat{1};
constexpr std::chrono::seconds kLongestSilence{6};

// Two words. A container has another name than its host, and a reboot gives another boot id.
std::string this_machine() {
  static const std::string boot =
      read_small_file(system_disk(), "/proc/sys/kernel/random/boot_id", 64).value_or("");
  return fmt::format("{:x} {:x}", fast_hash(bytes_of(host_name())), fast_hash(bytes_of(boot)));
}

bool is_of_another_machine(const std::string& beat) {
  std::istringstream theirs(beat);
  std::istringstream ours(this_machine());
  std::array<std::string, 4> words;
  return theirs >> words[0] >> words[1] && ours >> words[2] >> words[3] && words[0] != words[2] &&
         words[1] != words[3];
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  (void)::gethostname(host.data(), HOST_NAME_MAX);
  return host.data();
}

Result<std::unique_ptr<StoreLock>> StoreLock::take(const std::string& store) {
  const std::string path = store + "/" + kFileName;
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  // The lock belongs to the open file, so that the supervisor holds it between two daemons.
  struct flock whole{.l_type = F_WRLCK};
  if (!file || ::fcntl(file.get(), F_OFD_SETLK, &whole) != 0) {
    const int error_number = errno;
    if (file && (error_number == EAGAIN || error_number == EACCES))
      return fail(Errc::busy, "it is locked");
    return fail_errno(error_number, "cannot lock " + path);
  }
  // Opened anew each time, since NFS checks its cache only then.
  const auto read = [&] { return read_small_file(system_disk(), path, kFileSize).value_or(""); };
  const std::string first = read();
  for (const Deadline end = after(kLongestSilence); is_of_another_machine(first) && now() < end;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    if (read() != first) return fail(Errc::busy, "its heartbeat goes on");
  }
  return std::make_unique<StoreLock>(std::move(file));
}

StoreLock::StoreLock(Descriptor file)
    : file_(std::move(file)), heartbeat_("heartbeat", kBeat, [this](Progress&) {
        heartbeat_.wake();
        write(fmt::format("{} {} {}", this_machine(), ::getpid(), ++beats_));
        return Status();
      }) {
  write(this_machine());
  heartbeat_.wake();
  heartbeat_.start();
}

StoreLock::~StoreLock() {
  heartbeat_.stop();
  write("");
}

void StoreLock::write(std::string_view text) const {
  const std::string line = fmt::format("{:{}}\n", text, kFileSize - 1);
  [[maybe_unused]] const ssize_t written = ::pwrite(file_.get(), line.data(), line.size(), 0);
  const Descriptor flush(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));  // NFS sends it at a close.
}

}  // namespace ckptfs::volume
