#pragma once

#include <fmt/format.h>

#include <exception>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <type_traits>
#include <utility>

namespace ckptfs {

enum class Errc {
  not_found,
  exists,
  not_directory,
  is_directory,
  not_empty,
  invalid,
  name_too_long,
  file_too_large,
  value_too_large,
  too_many_links,
  no_attribute,
  past_end,
  denied,
  not_permitted,
  read_only,
  cross_device,
  busy,
  unsupported,
  cancelled,
  no_space,
  io,
  unavailable,  // A server is out of reach, which says nothing about what it holds.
  corrupt,      // Stored bytes are missing or are not what was written.
};

struct Error {
  Errc code;
  std::string message;  // Names the cause, for people.
};

template <class T>
struct [[nodiscard]] Result : tl::expected<T, Error> {
  using tl::expected<T, Error>::expected;

  bool is(Errc code) const { return !this->has_value() && this->error().code == code; }
};
using Status = Result<void>;
using Failure = tl::unexpected<Error>;

template <class... Args>
Failure fail(Errc code, fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{code, fmt::format(format, std::forward<Args>(args)...)});
}

// The failure of a system call: "`what`: No such file or directory".
Failure fail_errno(int error_number, std::string_view what);

// Makes an error of an exception from a library, so that one request cannot end the daemon.
template <class Call>
std::invoke_result_t<Call> catching(const Call& call) {
  try {
    return call();
  } catch (const std::exception& exception) {
    return fail(Errc::io, "internal error: {}", exception.what());
  }
}

namespace detail {

template <class T>
T unwrap([[maybe_unused]] Result<T>&& result) {
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

[[noreturn]] void check_failed(const char* condition, const char* file, int line);

}  // namespace detail
}  // namespace ckptfs

#define CKPTFS_JOIN_(a, b) a##b
#define CKPTFS_JOIN(a, b) CKPTFS_JOIN_(a, b)
#define CKPTFS_TRY_AS(name, ...)                                      \
  ({                                                                  \
    auto name = (__VA_ARGS__); /* NOLINT(*-macro-parentheses) */      \
    if (!(name)) return ::ckptfs::Failure(std::move((name).error())); \
    ::ckptfs::detail::unwrap(std::move(name));                        \
  })

// Yields a Result's value, or returns its error from the enclosing function.
#define TRY(...) CKPTFS_TRY_AS(CKPTFS_JOIN(tried_, __COUNTER__), __VA_ARGS__)

// For bugs only, and on in every build. Operating errors are returned.
#define CHECK(condition) \
  ((condition) ? void() : ::ckptfs::detail::check_failed(#condition, __FILE__, __LINE__))
