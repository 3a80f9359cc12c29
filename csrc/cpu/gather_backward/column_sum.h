#pragma once

#include <algorithm>
#include <vector>

#include "cpu/common/vec.h"
#include "cpu/gather/row_gather.h"
#include "cpu/gather_backward/tuning.h"

namespace torch_resize::cpu {

// Reduces along a row: each of `width` inner blocks of `channel_count` elements gets the sum over
// its preimage. The terms are passed in tiles of up to kColumnSumTileElements elements, so that no
// buffer grows with the row.
template <class S>
class ColumnSum {
 public:
  struct Tile {
    int64_t begin;
    int64_t end;
  };

  ColumnSum(const IndexMap& map, int64_t column, int64_t width, int64_t channel_count,
            int64_t row_count)
      : channel_count_(channel_count), count_(width * channel_count) {
    if (map.is_identity()) {
      tiles_.push_back({column, column + width});
      factor_ = 1;
      return;
    }
    step_ = map.get_preimage_step();
    negates_ = map.has_negation();
    preimages_.reserve(width);
    for (int64_t j = 0; j < width; ++j) {
      preimages_.push_back(map.get_preimage(static_cast<int32_t>(column + j)));
    }
    build_tiles();
    if (tiles_.size() == 1) select_loop(row_count);
  }

  const std::vector<Tile>& tiles() const { return tiles_; }

  // Returns whether each sum has exactly one term, at the same index.
  bool is_copy() const { return factor_ == 1; }

  // Adds the `terms` of one tile. Tile 0 overwrites `sums` and later tiles accumulate.
  void sum_tile(S* sums, const S* terms, size_t tile) {
    if (factor_ > 1) return loops_.add_groups(sums, terms, count_, channel_count_, factor_);
    if (gathers_.empty()) {
      if (tile == 0) std::fill_n(sums, count_, S{0});
      for (size_t j = 0; j < preimages_.size(); ++j) add_segment(sums, terms, j, tiles_[tile]);
      return;
    }
    gathers_[0].gather_row(reinterpret_cast<char*>(sums), reinterpret_cast<const char*>(terms));
    for (size_t k = 1; k < gathers_.size(); ++k) {
      gathers_[k].gather_row(reinterpret_cast<char*>(scratch_.data()),
                             reinterpret_cast<const char*>(terms));
      loops_.add_rows(sums, scratch_.data(), nullptr, count_, true);
    }
    for (const size_t j : outlier_columns_) add_segment(sums, terms, j, tiles_[0]);
  }

 private:
  static constexpr int kLanes = 8;

  // Covers the preimages with tiles, trimming each tile to its first and last term and omitting
  // empty tiles.
  void build_tiles() {
    Tile all{INT64_MAX, 0};
    for (const Preimage& preimage : preimages_) {
      if (preimage.count == 0) continue;
      all = {std::min<int64_t>(all.begin, preimage.get_min_output(step_)),
             std::max<int64_t>(all.end, preimage.get_max_output(step_) + 1)};
    }
    const int64_t length = std::max<int64_t>(kColumnSumTileElements / channel_count_, 1);
    for (int64_t begin = all.begin; begin < all.end; begin += length) {
      const Tile window{begin, std::min(begin + length, all.end)};
      Tile used{INT64_MAX, 0};
      const auto extend_used = [&](Preimage range) {
        if (range.count == 0) return;
        used = {std::min(used.begin, begin + range.get_min_output(step_)),
                std::max(used.end, begin + range.get_max_output(step_) + 1)};
      };
      for (const Preimage& preimage : preimages_) {
        extend_used(clip_to_tile(preimage.first, preimage.split, window));
        extend_used(clip_to_tile(preimage.second, preimage.count - preimage.split, window));
      }
      if (used.end > 0) tiles_.push_back(used);
    }
  }

  // Returns the terms of a progression that lie in `tile`, relative to tile.begin.
  Preimage clip_to_tile(int64_t first, int64_t count, Tile tile) const {
    const auto count_terms_before = [&](int64_t limit) {
      const int64_t distance = std::max<int64_t>(limit - first, 0);
      if (count <= 1) return std::min(distance, count);  // Avoids the division in most calls.
      return std::min(step_ == 1 ? distance : ceil_div<int64_t>(distance, step_), count);
    };
    const int64_t skipped = count_terms_before(tile.begin);
    return Preimage::make_progression(static_cast<int32_t>(first + skipped * step_ - tile.begin),
                                      static_cast<int32_t>(count_terms_before(tile.end) - skipped));
  }

  void select_loop(int64_t row_count) {
    const int32_t factor = preimages_[0].count;
    int64_t next = tiles_[0].begin;
    bool repeats = step_ == 1 || factor == 1;
    for (const Preimage& preimage : preimages_) {
      repeats =
          repeats && preimage.first == next && preimage.split == factor && preimage.count == factor;
      next += factor;
    }
    const bool fills_vectors = channel_count_ == 1 || channel_count_ >= kLanes;
    if (repeats && (factor == 1 || (fills_vectors && factor <= portable::kMaxGroup))) {
      factor_ = factor;
      return;
    }
    // If at least 7/8 of the segments have at most `limit` terms, gather the k-th term of every
    // segment into a row, and add the rows. The remaining segments (`outlier_columns_`), as at a
    // clamped boundary or with padding, are added individually.
    const auto make_term_limit_predicate = [&](int32_t terms) {
      return [this, terms](const Preimage& preimage) {
        return preimage.count <= terms && (preimage.split == preimage.count || !negates_);
      };
    };
    const auto width = static_cast<int64_t>(preimages_.size());
    const int32_t limit = channel_count_ >= kLanes ? 1 : portable::kMaxGroup;
    int32_t terms = 1;
    while (terms <= limit && 8 * std::count_if(preimages_.begin(), preimages_.end(),
                                               make_term_limit_predicate(terms)) <
                                 7 * width) {
      ++terms;
    }
    if (terms > limit) return;
    for (int64_t j = 0; j < width; ++j) {
      if (!make_term_limit_predicate(terms)(preimages_[j])) outlier_columns_.push_back(j);
    }
    scratch_.resize(count_);
    for (int32_t k = 0; k < terms; ++k) {
      add_gather(k, row_count, [&](const Preimage& preimage) {
        return k < preimage.count && make_term_limit_predicate(terms)(preimage);
      });
    }
  }

  // Appends a gather of the k-th term of each preimage for which `is_selected` is true, and of zero
  // for the others.
  template <class Predicate>
  void add_gather(int32_t k, int64_t row_count, const Predicate& is_selected) {
    const int64_t inner_bytes = channel_count_ * static_cast<int64_t>(sizeof(S));
    std::vector<Offsets> blocks;
    blocks.reserve(preimages_.size());
    for (const Preimage& preimage : preimages_) {
      const int64_t src =
          is_selected(preimage)
              ? (preimage.get_output_index(k, step_) - tiles_[0].begin) * inner_bytes
              : kOutside;
      blocks.push_back({static_cast<int64_t>(blocks.size()) * inner_bytes, src});
    }
    gathers_.emplace_back(std::move(blocks), inner_bytes, Fill{}, row_count);
  }

  void add_segment(S* sums, const S* terms, size_t j, Tile tile) const {
    const Preimage& preimage = preimages_[j];
    sums += j * channel_count_;
    add_progression(sums, terms, clip_to_tile(preimage.first, preimage.split, tile), false);
    if (preimage.count == preimage.split) return;
    add_progression(sums, terms,
                    clip_to_tile(preimage.second, preimage.count - preimage.split, tile), negates_);
  }

  void add_progression(S* __restrict sums, const S* terms, Preimage range, bool negative) const {
    if (range.count == 0) return;
    terms += range.first * channel_count_;
    const int64_t stride = step_ * channel_count_;
    int64_t k = 0;
    if (!negative && channel_count_ >= kLanes) {
      for (; k < range.count; k += 2) {
        const S* a = terms + k * stride;
        loops_.add_rows(sums, a, k + 1 < range.count ? a + stride : nullptr, channel_count_, true);
      }
    } else if (!negative && stride == 1 && range.count >= kLanes) {
      S lanes[kLanes] = {};
      for (; k + kLanes <= range.count; k += kLanes) {
        for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += terms[k + lane];
      }
      *sums += ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
               ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
    }
    for (int64_t c = 0; c < channel_count_ && k < range.count; ++c) {
      S sum = 0;
      for (int64_t term_index = k; term_index < range.count; ++term_index)
        sum += terms[term_index * stride + c];
      sums[c] = negative ? sums[c] - sum : sums[c] + sum;
    }
  }

  VectorLoops<S> loops_;
  int64_t channel_count_;
  int64_t count_;
  int32_t step_ = 1;
  bool negates_ = false;
  int factor_ = 0;  // If positive, the map repeats each source `factor_` times.
  std::vector<Preimage> preimages_;
  std::vector<Tile> tiles_;
  std::vector<RowGather> gathers_;
  std::vector<size_t> outlier_columns_;  // Columns that the gathers set to zero.
  std::vector<S> scratch_;
};

}  // namespace torch_resize::cpu
