#include "codec/histogram.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ckptfs/base/result.h"

namespace ckptfs::codec {
namespace {

// What Grassberger's estimator puts in place of n log2(n). With the plain formula, a small sample
// of random bytes looks as if it would shrink.
constexpr auto kCountTerms = [] {
  std::array<float, Histogram::kMaxTotal + 1> terms{};
  double logarithm = -std::numbers::egamma - std::numbers::ln2;
  for (size_t n = 1; n < terms.size(); ++n) {
    if (n % 2 == 0) logarithm += 2.0 / static_cast<double>(n - 1);
    terms[n] = static_cast<float>(static_cast<double>(n) * logarithm * std::numbers::log2e);
  }
  return terms;
}();

}  // namespace

void Histogram::add(Bytes sample) {
  for (uint8_t byte : sample) ++counts_[byte];
  total_ += sample.size();
}

void Histogram::add(const Histogram& other) {
  for (size_t byte = 0; byte < counts_.size(); ++byte) counts_[byte] += other.counts_[byte];
  total_ += other.total_;
}

float Histogram::entropy() const {
  CHECK(total_ > 0 && total_ <= kMaxTotal);
  float sum = 0;
  for (uint16_t count : counts_) sum += kCountTerms[count];
  const auto total = static_cast<float>(total_);
  return std::clamp(std::log2(total) - sum / total, 0.0F, 8.0F);
}

Histogram::Summary Histogram::summary() const {
  Summary summary{.entropy = entropy()};
  const float share_of_one = 1 / static_cast<float>(total_);
  for (uint16_t count : counts_) {
    const float share = static_cast<float>(count) * share_of_one;
    const float squared = share * share;
    summary.top_share = std::max(summary.top_share, share);
    summary.pair_odds += squared;
    summary.octet_odds += (squared * squared) * (squared * squared);
    summary.distinct += count != 0;
  }
  return summary;
}

}  // namespace ckptfs::codec
