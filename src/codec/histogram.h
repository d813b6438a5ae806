#pragma once

#include <array>

#include "ckptfs/base/bytes.h"

namespace ckptfs::codec {

// How often each byte occurs in a sample, and what that says of the whole.
class Histogram {
 public:
  static constexpr size_t kMaxTotal = 8 * kKiB;

  struct Summary {
    float entropy = 0;     // In bits a byte.
    float top_share = 0;   // Of the commonest byte.
    float pair_odds = 0;   // That two bytes drawn at random are equal.
    float octet_odds = 0;  // That eight are.
    size_t distinct = 0;
  };

  void add(Bytes sample);
  void add(const Histogram& other);

  // These need between 1 and kMaxTotal bytes.
  float entropy() const;
  Summary summary() const;

 private:
  std::array<uint16_t, 256> counts_{};
  size_t total_ = 0;
};

}  // namespace ckptfs::codec
