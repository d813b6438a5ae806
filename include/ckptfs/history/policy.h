#pragma once

#include <cstdint>
#include <optional>

namespace ckptfs::history {

// One directory's own settings. An unset field is inherited from the nearest ancestor that sets it.
struct PolicyFields {
  std::optional<uint64_t> keep_last;
  std::optional<uint64_t> keep_within;  // In seconds, as is max_age.
  std::optional<uint64_t> max_age;
  std::optional<bool> auto_heal;

  bool operator==(const PolicyFields&) const = default;
};

struct Policy {
  static constexpr uint64_t kMaxKeepLast = 10000;
  static constexpr uint64_t kMaxKeptForAge = 100;

  uint64_t keep_last = 4;
  uint64_t keep_within = 3600;
  uint64_t max_age = 7 * 86400;
  bool auto_heal = true;

  bool keeps_nothing() const { return max_age == 0 || (keep_last == 0 && keep_within == 0); }

  Policy with(const PolicyFields& own) const {
    return {own.keep_last.value_or(keep_last), own.keep_within.value_or(keep_within),
            own.max_age.value_or(max_age), own.auto_heal.value_or(auto_heal)};
  }
};

}  // namespace ckptfs::history
