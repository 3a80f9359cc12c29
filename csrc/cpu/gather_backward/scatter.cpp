// gather_backward for rows of at most kScatterShortRowElements elements, and for axes that do not
// amortize a preimage table (see select_scatter_axis()). The kernel iterates over the outputs and
// adds each to its source, so it needs no preimage table, and its run time depends only on the
// sizes. A task owns a chunk of sources on one axis, with all of its inner axes, in a range of rows
// of dst.
#include "cpu/common/vec.h"
#include "cpu/gather_backward/kernels.h"
#include "cpu/gather_backward/row_iterator.h"
#include "cpu/gather_backward/tuning.h"

namespace torch_resize::cpu {
namespace {

// The terms and sums of the inner axes, for one index of the chunked axis.
struct InnerLayout {
  // The offset of an element of src and the index of its sum, both in elements.
  struct Term {
    int64_t src;
    int32_t sum;
    bool negative;
  };

  std::vector<Term> terms;
  std::vector<int64_t> dst;  // The byte offset of each sum.
  // The element count of src, including elements that belong to no sum.
  int64_t src_elements = 0;

  InnerLayout(const Plan& plan, int a, int64_t src_bytes, int64_t dst_bytes) {
    for (; src_elements * src_bytes < plan.inner_bytes; ++src_elements) {
      terms.push_back({src_elements, static_cast<int32_t>(src_elements), false});
      dst.push_back(src_elements * dst_bytes);
    }
    for (int b = plan.rank - 1; b > a; --b) add_axis(plan.axes[b], src_bytes);
  }

 private:
  void add_axis(const Axis& axis, int64_t src_bytes) {
    const std::vector<Term> inside = std::move(terms);
    const auto sums = static_cast<int32_t>(dst.size());
    const auto outputs = static_cast<int32_t>(axis.is_mapped() ? axis.map.out_size : axis.size);
    terms.clear();
    for (int32_t i = axis.map.preimage_begin;
         i < (axis.is_mapped() ? axis.map.preimage_end : outputs); ++i) {
      const int32_t j = axis.is_mapped() ? axis.map.get_source(i) : i;
      if (axis.is_mapped() && axis.map.is_outside(j)) continue;
      const bool negative = axis.map.has_negation() && axis.map.periodic.get_phase(i) >=
                                                           static_cast<uint32_t>(axis.map.in_size);
      for (const Term& term : inside) {
        terms.push_back({term.src + i * axis.src_stride / src_bytes, term.sum + j * sums,
                         term.negative != negative});
      }
    }
    for (int64_t k = sums; k < axis.size * sums; ++k)
      dst.push_back(dst[k - sums] + axis.dst_stride);
    src_elements *= outputs;
  }
};

// Consecutive outputs of the chunked axis that read sources of the chunk.
struct OutputRange {
  int64_t first;
  int64_t count;
  // If `step` is not 0, output `first + k` reads `source + k * step`. Otherwise the map must be
  // evaluated.
  int64_t source;
  int step;
  bool negative;
};

// Calls visit(range) for each OutputRange that reads sources [begin, end).
template <class Visit>
void for_each_output_range(const IndexMap& map, int64_t begin, int64_t end, const Visit& visit) {
  if (map.is_identity()) return visit(OutputRange{begin, end - begin, begin, 1, false});
  if (map.kind != IndexMap::Kind::kPeriodic) {
    const Preimage low = map.get_preimage(static_cast<int32_t>(begin));
    const Preimage high = map.get_preimage(static_cast<int32_t>(end - 1));
    const int64_t first = std::min(low.first, high.first);
    return visit(OutputRange{
        first, std::max(low.first + low.count, high.first + high.count) - first, 0, 0, false});
  }
  // Each period has one output range per pass over the sources. `passes` holds their phase
  // intervals.
  const PeriodicMap& periodic = map.periodic;
  const int64_t n = map.in_size;
  const int64_t period = periodic.period;
  const int64_t a = periodic.map_to_other_pass(static_cast<uint32_t>(begin), map.in_size);
  const int64_t b = periodic.map_to_other_pass(static_cast<uint32_t>(end - 1), map.in_size);
  const int64_t passes[2][2] = {
      {begin, end}, {std::max(std::min(a, b), n), std::min(std::max(a, b) + 1, period)}};
  for (int64_t origin = -int64_t{periodic.shift}; origin < map.out_size; origin += period) {
    for (int pass = 0; pass < 2; ++pass) {
      const int64_t first = std::max<int64_t>(origin + passes[pass][0], 0);
      const int64_t count = std::min<int64_t>(origin + passes[pass][1], map.out_size) - first;
      if (count <= 0) continue;
      const auto phase = static_cast<uint32_t>(first - origin);
      visit(OutputRange{
          first, count, pass == 0 ? phase : periodic.map_to_other_pass(phase, map.in_size),
          pass == 1 && periodic.is_reflecting() ? -1 : 1, pass == 1 && map.has_negation()});
    }
  }
}

// Adds terms[k * stride] to sums[get_offset(k)] for each k in [0, count), or subtracts it if
// `negative`.
template <class S, class T, class GetOffset>
void scatter_add(S* __restrict sums, const T* terms, int64_t stride, int64_t count, bool negative,
                 const GetOffset& get_offset) {
  const auto load_term = [&](int64_t k) { return portable::widen(terms[k * stride]); };
  if (negative) {
    for (int64_t k = 0; k < count; ++k) sums[get_offset(k)] -= load_term(k);
    return;
  }
  // Sum groups of kGroup terms in registers: within one segment each addition would otherwise
  // depend on the previous store.
  constexpr int kGroup = 16;
  int64_t k = 0;
  for (; k + kGroup <= count; k += kGroup) {
    if (get_offset(k) != get_offset(k + kGroup - 1)) {
#pragma GCC unroll 16
      for (int e = 0; e < kGroup; ++e) sums[get_offset(k + e)] += load_term(k + e);
      continue;
    }
    S lanes[4] = {};
#pragma GCC unroll 16
    for (int e = 0; e < kGroup; ++e) lanes[e % 4] += load_term(k + e);
    sums[get_offset(k)] += (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
  }
  for (; k < count; ++k) sums[get_offset(k)] += load_term(k);
}

template <class T, class Out>
class ChunkScatter {
  using S = Acc<T>;

 public:
  ChunkScatter(const Plan& plan, int a, const InnerLayout& inner, const HostMap& map, int64_t first,
               int64_t count)
      : plan_(plan), axis_(plan.axes[a]), inner_(inner), map_(map), first_(first), count_(count) {
    dense_dst_ = count == 1 || axis_.dst_stride == width_ * static_cast<int64_t>(sizeof(Out));
    for (int64_t k = 0; k < width_; ++k)
      dense_dst_ &= inner.dst[k] == k * static_cast<int64_t>(sizeof(Out));
    dense_src_ =
        stride_ == inner.src_elements && static_cast<int64_t>(inner.terms.size()) == stride_;
    is_copy_ = dense_src_ && stride_ == width_;
    for (size_t k = 0; k < inner.terms.size(); ++k) {
      const InnerLayout::Term& term = inner.terms[k];
      dense_src_ &= term.src == static_cast<int64_t>(k);
      is_copy_ &= dense_src_ && term.sum == term.src && !term.negative;
    }
  }

  void sum_row(const RowIterator& row) {
    char* const dst = plan_.dst + row.get_dst_offset() + first_ * axis_.dst_stride;
    const bool in_place = dense_dst_ && std::is_same_v<Out, S>;
    S* const sums = in_place ? reinterpret_cast<S*>(dst) : sums_;
    std::fill_n(sums, count_ * width_, S{0});
    const int64_t max_length = std::max<int64_t>(kScatterChunkElements / inner_.src_elements, 1);
    for_each_output_range(axis_.map, first_, first_ + count_, [&](OutputRange range) {
      for (int64_t done = 0; done < range.count; done += max_length) {
        const OutputRange tile{range.first + done, std::min(max_length, range.count - done),
                               range.source + done * range.step, range.step, range.negative};
        if (tile.step == 0 && tile.first != table_first_output_) {
          tabulate_range(map_, table_first_output_ = tile.first, tile.count, sources_);
        }
        row.for_each_preimage_row([&](int64_t offset, bool negative) {
          add_tile(sums, reinterpret_cast<const T*>(plan_.src + offset) + tile.first * stride_,
                   tile, negative);
        });
      }
    });

    if (in_place) return;
    if (dense_dst_)
      return out_loops_.store_narrowed(reinterpret_cast<Out*>(dst), sums, count_ * width_);
    for (int64_t k = 0; k < count_ * width_; ++k) {
      portable::store_narrowed(
          reinterpret_cast<Out*>(dst + k / width_ * axis_.dst_stride + inner_.dst[k % width_]),
          sums + k, 1);
    }
  }

 private:
  void add_tile(S* sums, const T* terms, OutputRange tile, bool negative) {
    tile.negative = tile.negative != negative;
    if (is_copy_ && tile.step == 1 && !tile.negative) {
      return loops_.add_rows(sums + (tile.source - first_) * width_, terms, nullptr,
                             tile.count * width_, true);
    }
    if (std::is_same_v<T, S> || !dense_src_) return add_terms(sums, terms, tile);
    loops_.add_rows(widened_, terms, nullptr, tile.count * stride_, false);
    add_terms(sums, widened_, tile);
  }

  // Iterates over inner_.terms in the outer loop, so that the inner loop has tile.count iterations
  // and fixed strides.
  template <class Term>
  void add_terms(S* sums, const Term* terms, OutputRange tile) const {
    for (const InnerLayout::Term& term : inner_.terms) {
      const auto scatter_terms = [&](const auto& get_offset) {
        scatter_add(sums + term.sum, terms + term.src, stride_, tile.count,
                    tile.negative != term.negative, get_offset);
      };
      if (tile.step != 0) {
        scatter_terms([start = (tile.source - first_) * width_,
                       step = tile.step * width_](int64_t k) { return start + k * step; });
      } else if (width_ == 1) {
        scatter_terms(
            [sources = sources_, first = first_](int64_t k) { return sources[k] - first; });
      } else {
        scatter_terms([sources = sources_, first = first_, width = width_](int64_t k) {
          return (sources[k] - first) * width;
        });
      }
    }
  }

  const Plan& plan_;
  const Axis& axis_;
  const InnerLayout& inner_;
  const HostMap& map_;
  int64_t first_;
  int64_t count_;
  // The number of sums for each source.
  int64_t width_ = static_cast<int64_t>(inner_.dst.size());
  int64_t stride_ = axis_.src_stride / static_cast<int64_t>(sizeof(T));
  bool dense_dst_;
  bool dense_src_;
  bool is_copy_;  // Whether the terms of an output are its source's sums, in order.
  int64_t table_first_output_ = -1;  // The output whose source is sources_[0].
  VectorLoops<T> loops_;
  VectorLoops<Out> out_loops_;
  int32_t sources_[kScatterChunkElements];
  S sums_[kScatterChunkElements];
  S widened_[kScatterChunkElements];
};

}  // namespace

template <class T, class Out>
void gather_backward_scatter(const Plan& plan, int a) {
  const Axis& axis = plan.axes[a];
  const InnerLayout inner(plan, a, sizeof(T), sizeof(Out));
  const HostMap map(axis.map);
  const auto width = static_cast<int64_t>(inner.dst.size());
  const auto process_chunk = [&](int64_t first, int64_t count, int64_t begin, int64_t end) {
    ChunkScatter<T, Out> chunk(plan, a, inner, map, first, count);
    for_each_row(plan, a, begin, end, [&](const RowIterator& row) { chunk.sum_row(row); });
  };
  for_each_backward_chunk(plan, a, kScatterChunkElements / width, process_chunk);
}

#define TR_INSTANTIATE(T, Out) template void gather_backward_scatter<T, Out>(const Plan&, int);
TR_FOR_EACH_TYPE_PAIR(TR_INSTANTIATE)

}  // namespace torch_resize::cpu
