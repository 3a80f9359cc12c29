// The taps of weighted sums, in the format that the CPU loops read.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace torch_resize::cpu {

// One term of a weighted sum. No weight is zero, so a NaN propagates only to sums in which it has a
// nonzero weight.
template <class S>
struct Tap {
  Tap() {}  // Does not initialize, so that vector::resize() does not zero the new taps.
  // This constructor is for emplace_back(). Copying a temporary Tap into the vector would stall on
  // the two separate stores that wrote its fields.
  Tap(int64_t offset, S weight) : offset(offset), weight(weight) {}

  int64_t offset;
  S weight;
};

// The taps of one sum.
template <class S>
struct TapRange {
  const Tap<S>* first;
  int64_t count;

  const Tap<S>* begin() const { return first; }
  const Tap<S>* end() const { return first + count; }
  const Tap<S>& operator[](int64_t k) const { return first[k]; }
};

// The taps of consecutive indices, each in ascending order of the src index.
template <class S>
struct TapTable {
  std::vector<Tap<S>> taps;
  std::vector<int64_t> starts;  // Each index's start offset in `taps`, followed by taps.size().

  int64_t size() const { return static_cast<int64_t>(starts.size()) - 1; }
  TapRange<S> operator[](int64_t index) const {
    return {taps.data() + starts[index], starts[index + 1] - starts[index]};
  }

  int64_t find_max_tap_count() const {
    int64_t max_count = 0;
    for (int64_t i = 0; i < size(); ++i) max_count = std::max(max_count, starts[i + 1] - starts[i]);
    return max_count;
  }
};

}  // namespace torch_resize::cpu
