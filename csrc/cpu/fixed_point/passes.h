// The two passes of the fixed-point resample. Each pass selects either PairLoops or a portable
// loop.
#pragma once

#include <optional>

#include "cpu/fixed_point/loops.h"
#include "plan/fixed_point_problem.h"

namespace torch_resize::cpu {

class HeightPass {
 public:
  // `length` is the number of bytes that compute_rows() will write in each row.
  HeightPass(const FixedPointProblem& problem, int64_t sample, int64_t length);

  const FixedTable& table() const { return table_; }

  // Writes `length` bytes of row i. get_row(k) returns the row of its k-th tap.
  template <class GetRow>
  void compute_rows(uint8_t* dst, int64_t length, int32_t i, const GetRow& get_row) {
    const int64_t last = table_.taps[i].count - 1;
    for (int64_t k = 0; k < static_cast<int64_t>(rows_.size()); ++k)
      rows_[k] = get_row(std::min(k, last));
    filter_rows(dst, length, i);
  }

 private:
  void filter_rows(uint8_t* dst, int64_t length, int32_t i) const;
  void filter_float_rows(uint8_t* dst, int64_t length, int32_t i) const;
  // The portable loop. Writes round(sum) for the elements [range.first, range.second) of row i.
  template <class Sum, class Term, class Round>
  void sum_rows(uint8_t* dst, std::pair<int64_t, int64_t> range, int32_t i,
                const Round& round) const;

  const FixedPointProblem& problem_;
  FixedTable table_;
  const PairLoops* loops_;  // Null for the portable loop.
  std::optional<PairTable> pairs_;
  // The row of each tap. Its elements have FixedPointFilter::get_intermediate_bytes().
  std::vector<const uint8_t*> rows_;
};

class WidthPass {
 public:
  WidthPass(const FixedPointProblem& problem, int64_t sample);

  const FixedTable& table() const { return table_; }

  // The number of rows that compute_rows() filters at once.
  int count_group_rows() const { return loops_ ? loops_->lanes : kPortableLanes; }

  // Filters row get_src_row(k) into get_dst_row(k), for k in [first, min(first +
  // count_group_rows(), end)). If `is_uncached`, the rows of src are not in the cache and the next
  // group is prefetched. Each result has FixedPointFilter::get_intermediate_bytes().
  template <class GetDstRow, class GetSrcRow>
  void compute_rows(int64_t first, int64_t end, const GetDstRow& get_dst_row,
                    const GetSrcRow& get_src_row, bool is_uncached) {
    uint8_t* dst[kMaxLanes];
    const uint8_t* src[2 * kMaxLanes];
    const int rows = count_group_rows();
    const bool prefetches = is_uncached && first + rows < end;
    for (int r = 0; r < rows; ++r) dst[r] = get_dst_row(std::min(first + r, end - 1));
    for (int r = 0; r < (prefetches ? 2 : 1) * rows; ++r)
      src[r] = get_src_row(std::min(first + r, end - 1));
    filter_rows(dst, src, std::min<int64_t>(end - first, rows), prefetches ? src + rows : nullptr);
  }

 private:
  static constexpr int kPortableLanes = 16;

  void filter_rows(uint8_t* const* dst, const uint8_t* const* src, int64_t count,
                   const uint8_t* const* next);
  template <int kLanes, class Sum = uint32_t>
  void filter_portable(uint8_t* const* dst, const uint8_t* interleaved, int64_t first_byte) const;

  FixedTable table_;
  int64_t channels_;
  int result_bytes_;
  int shift_;
  bool transposes_;
  const PairLoops* loops_;  // Null for the portable loop.
  std::optional<ColumnPlan> plan_;
  std::vector<uint8_t> interleaved_;  // The rows of the portable loop, transposed.
};

}  // namespace torch_resize::cpu
