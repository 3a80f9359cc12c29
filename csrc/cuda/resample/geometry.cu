// Assigns the roles of tables.cuh to the axes of a plan, and converts their strides to 32 bits.
#include <utility>

#include "cuda/common/indexer.cuh"
#include "cuda/resample/tables.cuh"
#include "cuda/resample/tuning.h"

namespace torch_resize::cuda {
namespace {

int compute_alignment(uint64_t offsets, int limit) {
  offsets |= limit;
  return static_cast<int>(offsets & -offsets);
}

}  // namespace

ResampleRoles::ResampleRoles(const Plan& plan, bool rows_first, bool groups_rows)
    : AxisRoles(plan), groups_rows(groups_rows) {
  if (rows >= 0) return;
  // Select the innermost remaining axis, unless its size is below 3 and another axis is longer.
  int unfiltered = -1;
  for (int a = plan.rank - 1; a >= 0; --a) {
    if (a == columns || a == channels) continue;
    if (unfiltered < 0 || plan.axes[unfiltered].size < std::min<int64_t>(plan.axes[a].size, 3))
      unfiltered = a;
  }
  rows = rows_first && channels >= 0 ? std::exchange(columns, -1) : unfiltered;
}

int64_t Geometry::count_planes() const {
  int64_t product = 1;
  for (int a = 0; a < outer_count; ++a) product *= outer[a].size.value;
  return product;
}

int Geometry::get_dst_alignment(int64_t element_bytes, int limit) const {
  uint64_t offsets = reinterpret_cast<uintptr_t>(dst) / element_bytes | dst_sample_stride |
                     rows.dst_stride | depth.dst_stride;
  for (int a = 0; a < outer_count; ++a) offsets |= outer[a].dst_stride;
  return compute_alignment(offsets, limit);
}

int Geometry::get_src_alignment(int64_t element_bytes, int limit) const {
  uint64_t offsets = reinterpret_cast<uintptr_t>(src) / element_bytes | src_sample_stride |
                     rows.src_stride | depth.src_stride;
  for (int a = 0; a < outer_count; ++a) offsets |= outer[a].src_stride;
  return compute_alignment(offsets, limit);
}

bool Geometry::is_dst_row_contiguous() const {
  return (columns.size == 1 || columns.dst_stride == channels.size) &&
         (channels.size == 1 || channels.dst_stride == 1);
}

bool Geometry::is_src_row_contiguous() const {
  return columns.src_stride == channels.size && (channels.size == 1 || channels.src_stride == 1);
}

bool Geometry::has_channel_vectors(int64_t element_bytes) const {
  const int vector = kMaxWordBytes / element_bytes;
  return (element_bytes == 2 || element_bytes == 4) && channels.size >= 2 * vector &&
         has_channel_vectors(element_bytes, vector);
}

bool Geometry::has_channel_vectors(int64_t element_bytes, int vector) const {
  return channels.dst_stride == 1 && channels.src_stride == 1 &&
         (channels.size | columns.dst_stride | columns.src_stride) % vector == 0 &&
         std::min(get_dst_alignment(element_bytes, vector),
                  get_src_alignment(element_bytes, vector)) == vector;
}

int64_t choose_vectors_per_chunk(int64_t vectors) {
  for (int64_t count = kMaxVectorsPerChunk; count >= kMinVectorsPerChunk; --count) {
    if (vectors % count == 0) return count;
  }
  return vectors;
}

std::optional<Geometry> make_geometry(const ResampleProblem& problem, const ResampleRoles& roles) {
  const Plan& plan = problem.plan;
  const int64_t element = plan.inner_bytes;
  Geometry geometry{plan.dst,
                    plan.src,
                    problem.addend,
                    problem.fill,
                    static_cast<float>(problem.fill),
                    bit_cast<int64_t>(problem.fill) != 0,
                    problem.is_pass,
                    !problem.transposed};
  geometry.store = problem.store;
  geometry.dst_sample_stride = plan.samples.dst_stride / element;
  geometry.src_sample_stride = plan.samples.src_stride / element;
  double extent = 0;  // A bound on the offsets that kernels compute in 32 bits, in dst or in src.
  double row_count = static_cast<double>(plan.samples.count);
  for (int a = plan.rank - 1; a >= 0; --a) {
    const Axis& axis = plan.axes[a];
    const int64_t dst_stride = axis.size > 1 ? axis.dst_stride / element : 0;
    const int64_t src_stride = axis.src_stride / element;
    if (std::max({axis.size, dst_stride, src_stride}) > get_max_offset() &&
        (axis.filter || axis.size > get_max_offset() || a == roles.rows || a == roles.channels))
      return std::nullopt;
    if (a != roles.channels && a != roles.columns) row_count *= static_cast<double>(axis.size);
    TableAxis* const role = a == roles.channels  ? &geometry.channels
                            : a == roles.columns ? &geometry.columns
                            : a == roles.rows    ? &geometry.rows
                            : a == roles.depth   ? &geometry.depth
                                                 : nullptr;
    if (!role) {
      geometry.outer[geometry.outer_count++] = {IntDivider(axis.size), dst_stride, src_stride};
      continue;
    }
    *role = {nullptr,
             IntDivider(a == roles.rows && roles.groups_rows ? ceil_div<int64_t>(axis.size, kGroup)
                                                             : axis.size),
             static_cast<int32_t>(axis.size), static_cast<int32_t>(dst_stride),
             static_cast<int32_t>(src_stride)};
    const int64_t dst_length = a == roles.rows ? std::min<int64_t>(axis.size, kGroup) : axis.size;
    const int64_t src_length = axis.filter ? problem.get_band(axis).src_size() : dst_length;
    extent += static_cast<double>(std::max(dst_length * dst_stride, src_length * src_stride));
  }
  if (std::max(extent, row_count) > static_cast<double>(get_max_offset())) return std::nullopt;
  return geometry;
}

}  // namespace torch_resize::cuda
