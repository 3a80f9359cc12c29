// Row iteration and work partitioning for the gather_backward kernels.
#pragma once

#include <vector>

#include "cpu/common/runtime.h"
#include "cpu/gather_backward/tuning.h"
#include "index/analysis.h"

namespace torch_resize::cpu {

// Iterates over the rows of dst, which axes [0, split) index, and over the preimage of each row.
class RowIterator {
 public:
  RowIterator(const Plan& plan, int split, int64_t row, int64_t row_count)
      : plan_(plan), last_(split - 1) {
    for (int a = last_; a >= 0; --a) {
      const Axis& axis = plan.axes[a];
      index_[a] = pop_coordinate(row, axis.size);
      if (!axis.is_mapped()) continue;
      mapped_[depth_++] = a;
      // Cache the preimages of an axis that is traversed more than once.
      if (axis.size <= kMaxPreimageTableSize && plan.count_positions(a, last_ + 1) < row_count) {
        for (int32_t j = 0; j < axis.size; ++j) tables_[a].push_back(axis.map.get_preimage(j));
      }
    }
    update_offsets(0);
  }

  void advance_row() {
    int a = last_;
    for (; a > 0 && index_[a] + 1 == plan_.axes[a].size; --a) index_[a] = 0;
    ++index_[a];
    update_offsets(a);
  }

  int64_t get_dst_offset() const { return offsets_[last_ + 1].dst; }

  // Calls visit(byte offset, negative) for each src row in the preimage of the current row.
  template <class Visit>
  void for_each_preimage_row(const Visit& visit) const {
    const int64_t src = offsets_[last_ + 1].src;
    depth_ == 0 ? visit(src, false) : visit_preimage(depth_ - 1, src, false, visit);
  }

 private:
  void update_offsets(int first) {
    for (int a = first; a <= last_; ++a) {
      const Axis& axis = plan_.axes[a];
      const int64_t j = index_[a];
      offsets_[a + 1] = {offsets_[a].dst + j * axis.dst_stride,
                         offsets_[a].src + (axis.is_mapped() ? 0 : j * axis.src_stride)};
      if (!axis.is_mapped()) continue;
      preimages_[a] =
          tables_[a].empty() ? axis.map.get_preimage(static_cast<int32_t>(j)) : tables_[a][j];
    }
  }

  template <class Visit>
  void visit_preimage(int level, int64_t src, bool negative, const Visit& visit) const {
    const Axis& axis = plan_.axes[mapped_[level]];
    const Preimage preimage = preimages_[mapped_[level]];
    const int32_t step = axis.map.get_preimage_step();
    for (int32_t k = 0; k < preimage.count; ++k) {
      const int64_t row_offset = src + preimage.get_output_index(k, step) * axis.src_stride;
      const bool sign = negative != (k >= preimage.split && axis.map.has_negation());
      level == 0 ? visit(row_offset, sign) : visit_preimage(level - 1, row_offset, sign, visit);
    }
  }

  const Plan& plan_;
  int last_;
  int depth_ = 0;
  int mapped_[kMaxAxes] = {};
  int64_t index_[kMaxAxes] = {};
  Offsets offsets_[kMaxAxes] = {};  // offsets_[a + 1] is the sum of the offsets of axes 0 to a.
  Preimage preimages_[kMaxAxes] = {};
  std::vector<Preimage> tables_[kMaxAxes];
};

// Calls visit(row) for rows [begin, end).
template <class Visit>
void for_each_row(const Plan& plan, int split, int64_t begin, int64_t end, const Visit& visit) {
  RowIterator row(plan, split, begin, end - begin);
  visit(row);
  for (int64_t r = begin + 1; r < end; ++r) {
    row.advance_row();
    visit(row);
  }
}

// Calls for_each_chunk() with chunks of at most `max_width` indices of axis `split`.
template <class Work>
void for_each_backward_chunk(const Plan& plan, int split, int64_t max_width,
                             const Work& process_chunk) {
  int64_t bytes = plan.inner_bytes * plan.count_positions(split + 1, plan.rank);
  int64_t term_count = 1;
  for (int a = 0; a < plan.rank; ++a) {
    const IndexMap& map = plan.axes[a].map;
    if (!map.is_identity()) term_count *= ceil_div<int64_t>(map.out_size, map.in_size);
  }
  bytes *= term_count + 1;
  const int64_t row_count = plan.count_positions(0, split);
  const int64_t columns = plan.axes[split].size;
  const bool is_imbalanced =
      row_count * columns * bytes > kMinTasksForDynamicSchedule * kBytesPerTask &&
      plan.has_any_map(has_nonuniform_preimage_sizes);
  for_each_chunk(row_count, columns, max_width, bytes, process_chunk, is_imbalanced);
}

}  // namespace torch_resize::cpu
