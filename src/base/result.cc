#include "ckptfs/base/result.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "ckptfs/base/log.h"

namespace ckptfs {
namespace {

Errc code_of(int error_number) {
  switch (error_number) {
    case ENOENT: return Errc::not_found;
    case EEXIST: return Errc::exists;
    case ENOTDIR: return Errc::not_directory;
    case EACCES:
    case EPERM: return Errc::denied;
    case EBUSY: return Errc::busy;
    case ENOSPC:
    case EDQUOT: return Errc::no_space;
    default: return Errc::io;
  }
}

}  // namespace

Failure fail_errno(int error_number, std::string_view what) {
  return fail(code_of(error_number), "{}: {}", what, std::generic_category().message(error_number));
}

void detail::check_failed(const char* condition, const char* file, int line) {
  log::error("bug: {} does not hold at {}:{}", condition, file, line);
  std::abort();
}

}  // namespace ckptfs
