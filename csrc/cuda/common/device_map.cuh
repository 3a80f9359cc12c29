// An index map in the form that the 32-bit kernels evaluate. Floating-point formulas and searches
// would double their register count, so a separate launch first writes a map that is neither a
// FastAffine nor periodic into a table.
#pragma once

#include "cuda/common/launch.cuh"
#include "index/analysis.h"
#include "index/direct_map.h"

namespace torch_resize::cuda {

// The query that a kernel evaluates on the index maps.
enum class MapQuery : uint8_t {
  kSource,    // The source of an output.
  kPreimage,  // The preimage of a source.
  // The single output that reads a source under a one-to-one map, or -1. It is equivalent to
  // kSource on the inverse map.
  kInverse,
};

struct DeviceMap {
  enum class Kind : uint8_t { kIdentity, kAffine, kInverseAffine, kPeriodic, kTable };

  // Under MapQuery::kPreimage, `entries` has two values for each source: Preimage::first and
  // Preimage::count. blockIdx.y is the sample.
  struct Table {
    const int32_t* entries;
    uint32_t sample_stride;

    __device__ int32_t operator[](int64_t i) const {
      return entries[blockIdx.y * sample_stride + i];
    }
  };

  Kind kind;
  int32_t low;  // Sources are clamped to [low, high].
  int32_t high;
  int32_t in_size;
  int32_t out_size;
  union {
    // From make_fast_source() under kSource, and from make_fast_preimage_begin() otherwise.
    FastAffine affine;
    PeriodicMap periodic;
    Table table;
  };

  // Calls `visitor` with a function that is equivalent to IndexMap::get_source(), so that a loop
  // over several outputs branches on `kind` only once.
  template <class Visitor>
  __device__ auto visit_source_function(const Visitor& visitor) const {
    if (kind == Kind::kAffine)
      return visitor([&](int32_t i) { return std::clamp(affine.evaluate_at(i), low, high); });
    if (kind == Kind::kTable) return visitor([&](int32_t i) { return table[i]; });
    if (kind == Kind::kPeriodic)
      return visitor([&](int32_t i) { return periodic.evaluate_at(i, in_size); });
    return visitor([&](int32_t i) {
      const Preimage preimage = get_affine_preimage(i, out_size, in_size);
      return preimage.count > 0 ? preimage.first : -1;
    });
  }

  __device__ bool is_outside(int32_t source) const {
    return static_cast<uint32_t>(source) >= static_cast<uint32_t>(in_size);
  }

  __device__ Preimage get_preimage(int32_t j) const {
    if (kind == Kind::kAffine) return get_affine_preimage(j, in_size, out_size);
    if (kind == Kind::kPeriodic) return periodic.get_preimage(j, in_size, out_size);
    return Preimage::make_progression(table[2 * int64_t{j}], table[2 * int64_t{j} + 1]);
  }

 private:
  __device__ Preimage get_affine_preimage(int32_t j, int32_t source_count,
                                          int32_t output_count) const {
    const int32_t begin = std::clamp(affine.evaluate_at(j), 0, j == 0 ? 0 : output_count);
    const int32_t end = std::clamp(affine.evaluate_at(j + 1),
                                   j == source_count - 1 ? output_count : 0, output_count);
    return Preimage::make_progression(begin, end - begin);
  }
};

constexpr int kMaxAxes32 = 6;

// Sets a DeviceMap in `maps` for each axis of `plan`, and enqueues the kernel that writes their
// tables. Returns false, with nothing enqueued, if the tables would exceed both 1 MiB and a quarter
// of the problem's bytes.
bool make_device_maps(const Plan& plan, MapQuery query, DeviceMap (&maps)[kMaxAxes32],
                      const LaunchContext& context);

// Returns a DirectMap for use on the device. For a running sum, it enqueues the kernel that writes
// the linear ranges.
DirectMap make_device_direct_map(const IndexMap& map, const LaunchContext& context);

}  // namespace torch_resize::cuda
