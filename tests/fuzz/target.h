#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "ckptfs/base/result.h"
#include "ckptfs/base/wire.h"

namespace ckptfs::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  Seeds (*seeds)();                     // The same ones each time.
  void (*run)(std::string_view input);  // Aborts if a promise is broken. It keeps no state.
};

extern const Target formats_target, tensors_target, names_target, codec_target, packs_target,
    records_target, control_target, buckets_target, text_target, recovery_target, mending_target;

template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return detail::unwrap(std::move(result));
}

// In an allocation of its own size, so that a sanitizer sees any read past either end.
inline std::vector<uint8_t> exact(std::string_view bytes) { return {bytes.begin(), bytes.end()}; }

}  // namespace ckptfs::fuzz
