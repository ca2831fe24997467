#include <millrace/engine/transforms/approximate.hpp>

#include <fmt/core.h>

namespace millrace {

ApproximateDistinct::Choice::Choice(int precision) : precision_(precision) {
  detail::check_argument("ApproximateDistinct: the precision", precision, DistinctSketch::kMinPrecision,
                         DistinctSketch::kMaxPrecision);
}

Quantiles::Quantiles(int count) {
  detail::check_argument("ApproximateQuantiles: the number of quantiles", count, 2, QuantileSketch::kMaxBuckets);
  for (int i = 0; i < count; ++i) fractions_.push_back(static_cast<double>(i) / (count - 1));
}

Quantiles::Quantiles(std::vector<double> fractions) : fractions_(std::move(fractions)) {
  for (const double fraction : fractions_) {
    if (fraction >= 0 && fraction <= 1) continue;
    throw GraphError(fmt::format("ApproximateQuantiles: a fraction must be from 0 to 1, not {}", fraction));
  }
}

ApproximateQuantiles::Choice::Choice(Quantiles wanted, int buckets) : wanted_(std::move(wanted)), buckets_(buckets) {
  detail::check_argument("ApproximateQuantiles: the number of buckets", buckets, QuantileSketch::kMinBuckets,
                         QuantileSketch::kMaxBuckets);
}

}  // namespace millrace
