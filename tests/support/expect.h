#pragma once

#include <gtest/gtest.h>

#include <stdexcept>

#include "ckptfs/base/result.h"

namespace ckptfs::test {

// The value of a result that has to be good. An error ends the test with its message.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return detail::unwrap(std::move(result));
}

template <class T>
::testing::AssertionResult fails_with(const Result<T>& result, Errc code,
                                      std::string_view words = "") {
  if (result) return ::testing::AssertionFailure() << "it succeeded";
  if (result.is(code) && result.error().message.find(words) != std::string::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << "it failed with code " << static_cast<int>(result.error().code) << ": "
         << result.error().message;
}

}  // namespace ckptfs::test
