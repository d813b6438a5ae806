#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace ckptfs::history {

// One directory's own settings. An unset field is inherited from the nearest ancestor that sets it.
struct PolicyFields {
  std::optional<uint64_t> keep_last;
  std::optional<uint64_t> keep_within;  // In seconds, as is max_age.
  std::optional<uint64_t> max_age;
  std::optional<bool> auto_heal;
  std::optional<uint64_t> keep_every;

  bool operator==(const PolicyFields&) const = default;
  bool sets_retention() const { return keep_last || keep_within || max_age; }
};

struct Policy {
  static constexpr uint64_t kMaxKeepLast = 10000;
  static constexpr uint64_t kMaxKeptForAge = 100;  // Unless a user has set the age.

  uint64_t keep_last = 4;
  uint64_t keep_within = 3600;
  uint64_t max_age = 7 * 86400;
  bool auto_heal = true;
  uint64_t keep_every = 0;  // Zero for none.
  // Whether a user has set these. Only then do count and age apply to superseded saves.
  bool keep_last_is_set = false;
  bool keep_within_is_set = false;
  bool max_age_is_set = false;

  bool keeps_nothing() const { return max_age == 0 || (keep_last == 0 && keep_within == 0); }

  Policy with(const PolicyFields& own) const {
    Policy next{own.keep_last.value_or(keep_last),     own.keep_within.value_or(keep_within),
                own.max_age.value_or(max_age),         own.auto_heal.value_or(auto_heal),
                own.keep_every.value_or(keep_every),   keep_last_is_set || own.keep_last,
                keep_within_is_set || own.keep_within, max_age_is_set || own.max_age};
    if (!next.max_age_is_set) next.max_age = std::max(Policy().max_age, next.keep_within);
    return next;
  }
};

}  // namespace ckptfs::history
