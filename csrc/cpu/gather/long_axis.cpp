// The gather along one mapped axis, for shapes that do not amortize the tables of gather_rows (see
// kShortRowBytes and kMinRowsPerByteForTables). A task owns a chunk of that axis in a range of
// rows. Its only setup is a table of the chunk's sources.
#include <cstring>

#include "cpu/gather/kernels.h"
#include "cpu/gather/row_gather.h"
#include "cpu/gather/tuning.h"

namespace torch_resize::cpu {
namespace {

// Returns 1 or -1 if outputs [first, first + count) read consecutive sources in ascending or
// descending order, and otherwise 0. Only the two ends are checked, which is sufficient for a map
// whose source never changes by more than 1 per output in that direction.
int get_contiguous_direction(const IndexMap& map, int32_t first, int32_t count) {
  const bool periodic = map.kind == IndexMap::Kind::kPeriodic;
  const bool shifts = map.kind == IndexMap::Kind::kAffine && map.affine.terms.denominator == 1 &&
                      std::abs(map.affine.terms.slope) == 1;
  const int32_t begin = map.get_source(first);
  const int32_t end = map.get_source(first + count - 1);
  if (!(periodic || shifts) || map.is_outside(begin) || map.is_outside(end)) return 0;
  if (end - begin == count - 1) return 1;
  return begin - end == count - 1 && (shifts || map.periodic.is_reflecting()) ? -1 : 0;
}

// A copy of one inner block for each of the `count` indices of a chunk. Strides are in bytes.
struct StridedCopy {
  char* dst;
  const char* src;  // The address of source 0.
  int64_t dst_stride;
  int64_t src_stride;
  int64_t count;
};

// kBytes is `inner_bytes` if known at compile time, and otherwise 0. get_source(k) returns the
// source of index k.
template <int kBytes, class Source>
void copy_strided(StridedCopy slice, int64_t inner_bytes, const Source& get_source) {
  const int64_t bytes = kBytes > 0 ? kBytes : inner_bytes;
#pragma GCC unroll 4
  for (int64_t k = 0; k < slice.count; ++k) {
    char* const dst = slice.dst + k * slice.dst_stride;
    const char* const src = slice.src + get_source(k) * slice.src_stride;
    kBytes > 0 ? static_cast<void>(std::memcpy(dst, src, bytes)) : copy_bytes(dst, src, bytes);
  }
}

template <class Source>
void copy_strided(StridedCopy slice, int64_t inner_bytes, const Source& get_source) {
  switch (inner_bytes) {
    case 1:
      return copy_strided<1>(slice, inner_bytes, get_source);
    case 2:
      return copy_strided<2>(slice, inner_bytes, get_source);
    case 3:
      return copy_strided<3>(slice, inner_bytes, get_source);
    case 4:
      return copy_strided<4>(slice, inner_bytes, get_source);
    case 8:
      return copy_strided<8>(slice, inner_bytes, get_source);
    default:
      return copy_strided<0>(slice, inner_bytes, get_source);
  }
}

void fill_strided(StridedCopy slice, int64_t inner_bytes, const Fill& fill) {
  if (slice.dst_stride == inner_bytes)
    return fill_bytes(slice.dst, slice.count * inner_bytes, fill);
  for (int64_t k = 0; k < slice.count; ++k)
    fill_bytes(slice.dst + k * slice.dst_stride, inner_bytes, fill);
}

}  // namespace

void gather_long_axis(const Plan& plan, int a, const Fill& fill, const Epilogue& epilogue) {
  const Axis& axis = plan.axes[a];
  const HostMap map(axis.map);
  const int64_t inner_bytes = plan.inner_bytes;
  std::vector<Offsets> inner;
  for_each_position(plan, a + 1, plan.rank, 0, plan.count_positions(a + 1, plan.rank),
                    [&](Offsets offsets) { inner.push_back(offsets); });
  const int64_t position_bytes = static_cast<int64_t>(inner.size()) * inner_bytes;

  const auto process_chunk = [&](int64_t first, int64_t count, int64_t begin, int64_t end) {
    const int direction = get_contiguous_direction(axis.map, static_cast<int32_t>(first),
                                                   static_cast<int32_t>(count));
    const int64_t start = axis.map.get_source(static_cast<int32_t>(direction ? first : 0));
    int32_t table[kMaxLongAxisChunk];
    // Indices [before, after) of the chunk have a source. A monotone map is out of bounds only at
    // its ends.
    int64_t before = 0;
    int64_t after = count;
    if (direction == 0) {
      tabulate_range(map, first, count, table);
      while (before < after && axis.map.is_outside(table[before])) ++before;
      while (before < after && axis.map.is_outside(table[after - 1])) --after;
    }
    for_each_position(plan, 0, a, begin, end, [&](Offsets row) {
      char* const chunk = plan.dst + row.dst + first * axis.dst_stride;
      for (const Offsets block : inner) {
        const auto make_slice = [&](int64_t from, int64_t to, const char* src) {
          return StridedCopy{chunk + block.dst + from * axis.dst_stride, src, axis.dst_stride,
                             axis.src_stride, to - from};
        };
        if (row.src + block.src < 0) {
          fill_strided(make_slice(0, count, nullptr), inner_bytes, fill);
          continue;
        }
        const StridedCopy inside = make_slice(before, after, plan.src + row.src + block.src);
        if (direction > 0 && axis.dst_stride == inner_bytes && axis.src_stride == inner_bytes) {
          copy_bytes(inside.dst, inside.src + start * inner_bytes, count * inner_bytes);
        } else if (direction != 0) {
          copy_strided(inside, inner_bytes, [=](int64_t k) { return start + k * direction; });
        } else {
          copy_strided(inside, inner_bytes,
                       [sources = table + before](int64_t k) { return sources[k]; });
          fill_strided(make_slice(0, before, nullptr), inner_bytes, fill);
          fill_strided(make_slice(after, count, nullptr), inner_bytes, fill);
        }
      }
      if (epilogue) epilogue(chunk, count * position_bytes);
    });
  };
  for_each_chunk(plan.count_positions(0, a), axis.size,
                 std::min(kGatherChunkBytes / position_bytes, kMaxLongAxisChunk), position_bytes,
                 process_chunk);
}

}  // namespace torch_resize::cpu
