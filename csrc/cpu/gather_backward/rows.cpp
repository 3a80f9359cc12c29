// The general gather_backward kernel. A task owns a chunk of columns in a range of rows of dst. For
// each row it adds the rows of its preimage with vector loops, and then reduces the columns. One
// thread owns each element of dst, and the order of its terms does not depend on the thread count.
#include <algorithm>
#include <vector>

#include "cpu/gather_backward/column_sum.h"
#include "cpu/gather_backward/kernels.h"
#include "cpu/gather_backward/row_iterator.h"
#include "cpu/gather_backward/tuning.h"

namespace torch_resize::cpu {
namespace {

// Computes the sums of one chunk of columns, one row at a time.
template <class T, class Out>
class ChunkSum {
  using S = Acc<T>;
  using Tile = typename ColumnSum<S>::Tile;

 public:
  ChunkSum(const Plan& plan, int64_t column, int64_t width, int64_t row_count)
      : plan_(plan),
        axis_(plan.axes[plan.rank - 1]),
        channel_count_(plan.inner_bytes / static_cast<int64_t>(sizeof(T))),
        column_(column),
        width_(width),
        columns_(axis_.map, column, width, channel_count_, row_count),
        sums_(width * channel_count_) {
    int64_t max_length = 0;
    for (const Tile& tile : columns_.tiles())
      max_length = std::max(max_length, tile.end - tile.begin);
    terms_.resize(max_length * channel_count_);
  }

  void sum_row(const RowIterator& row) {
    char* dst = plan_.dst + row.get_dst_offset() + column_ * axis_.dst_stride;
    const bool dense =
        width_ == 1 || axis_.dst_stride == channel_count_ * static_cast<int64_t>(sizeof(Out));
    if (std::is_same_v<T, Out> && dense && columns_.is_copy() && try_copy_single_row(row, dst))
      return;
    const bool in_place = dense && std::is_same_v<Out, S>;
    S* sums = in_place ? reinterpret_cast<S*>(dst) : sums_.data();

    bool any = false;
    for (size_t p = 0; p < columns_.tiles().size(); ++p) {
      const Tile tile = columns_.tiles()[p];
      const S* terms = add_rows(row, tile, columns_.is_copy() ? sums : terms_.data());
      any = terms != nullptr;
      if (any && !columns_.is_copy()) columns_.sum_tile(sums, terms, p);
    }
    if (!any) std::fill_n(sums, sums_.size(), S{0});

    if (in_place) return;
    if (dense)
      return out_loops_.store_narrowed(reinterpret_cast<Out*>(dst), sums, width_ * channel_count_);
    for (int64_t j = 0; j < width_; ++j) {
      out_loops_.store_narrowed(reinterpret_cast<Out*>(dst + j * axis_.dst_stride),
                                sums + j * channel_count_, channel_count_);
    }
  }

 private:
  // Copies the row and returns true if its preimage is a single row, as is usual with padding.
  bool try_copy_single_row(const RowIterator& row, char* dst) const {
    if (axis_.src_stride != plan_.inner_bytes) return false;
    int term_count = 0;
    int64_t src = columns_.tiles()[0].begin * plan_.inner_bytes;
    row.for_each_preimage_row([&](int64_t offset, bool negative) {
      term_count = std::min(term_count + 1 + negative, 2);
      src += term_count == 1 ? offset : 0;
    });
    if (term_count == 1) copy_bytes(dst, plan_.src + src, width_ * plan_.inner_bytes);
    return term_count == 1;
  }

  // Sums one tile of the rows in the preimage of `row`. Returns a pointer to the sums, or null if
  // the preimage is empty.
  const S* add_rows(const RowIterator& row, Tile tile, S* totals) const {
    const int64_t block_count = tile.end - tile.begin;
    const int64_t count = block_count * channel_count_;
    const bool dense = block_count == 1 || axis_.src_stride == plan_.inner_bytes;
    const T* pending_row = nullptr;  // Rows are added in pairs.
    bool started = false;
    row.for_each_preimage_row([&](int64_t offset, bool negative) {
      const char* src = plan_.src + offset + tile.begin * axis_.src_stride;
      if (!dense || negative) {
        if (!started) std::fill_n(totals, count, S{0});
        add_scattered(totals, src, block_count, negative);
        started = true;
      } else if (pending_row) {
        loops_.add_rows(totals, pending_row, reinterpret_cast<const T*>(src), count, started);
        pending_row = nullptr;
        started = true;
      } else {
        pending_row = reinterpret_cast<const T*>(src);
      }
    });
    if (!pending_row) return started ? totals : nullptr;
    if constexpr (std::is_same_v<T, S>) {
      if (!started && !columns_.is_copy()) return pending_row;
    }
    loops_.add_rows(totals, pending_row, nullptr, count, started);
    return totals;
  }

  void add_scattered(S* totals, const char* src, int64_t block_count, bool negative) const {
    const int64_t stride = axis_.src_stride / static_cast<int64_t>(sizeof(T));
    for (int64_t c = 0; c < channel_count_; ++c) {
      const T* terms = reinterpret_cast<const T*>(src) + c;
      for (int64_t i = 0; i < block_count; ++i) {
        const S term = portable::widen(terms[i * stride]);
        totals[i * channel_count_ + c] += negative ? static_cast<S>(-term) : term;
      }
    }
  }

  const Plan& plan_;
  const Axis& axis_;
  VectorLoops<T> loops_;
  VectorLoops<Out> out_loops_;
  int64_t channel_count_;
  int64_t column_;
  int64_t width_;
  ColumnSum<S> columns_;
  std::vector<S> sums_;
  std::vector<S> terms_;
};

}  // namespace

template <class T, class Out>
void gather_backward_rows(const Plan& plan) {
  const int split = plan.rank - 1;
  const Axis& last = plan.axes[split];
  const int64_t factor =
      last.is_mapped() ? ceil_div<int64_t>(last.map.out_size, last.map.in_size) : 1;
  const int64_t channel_count = plan.inner_bytes / static_cast<int64_t>(sizeof(T));
  const auto process_chunk = [&](int64_t column, int64_t width, int64_t begin, int64_t end) {
    ChunkSum<T, Out> chunk(plan, column, width, end - begin);
    for_each_row(plan, split, begin, end, [&](const RowIterator& row) { chunk.sum_row(row); });
  };
  for_each_backward_chunk(plan, split,
                          std::max<int64_t>(kRowsChunkElements / (channel_count * factor), 1),
                          process_chunk);
}

#define TR_INSTANTIATE(T, Out) template void gather_backward_rows<T, Out>(const Plan&);
TR_FOR_EACH_TYPE_PAIR(TR_INSTANTIATE)

}  // namespace torch_resize::cpu
