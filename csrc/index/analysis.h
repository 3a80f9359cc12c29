// Host-side analysis of index maps. The results select kernels and compiler rewrites. Except
// for estimate_max_preimage_size(), they are conservative, including for a map that reads
// tensors.
#pragma once

#include <optional>

#include "index/map.h"

namespace torch_resize {

// The maximum axis length for which the functions below evaluate every output in an eager call.
constexpr int32_t kMaxEagerScan = 1 << 13;

// Returns the number of times that `map` repeats each source, or 0 if it is not a pure repeat. A
// factor of 1 is the identity.
int32_t get_repeat_factor(const IndexMap& map, int32_t max_scan = kMaxEagerScan);

// Returns affine terms that give get_source(i) for every output without clamping, or nullopt. Tries
// the two slopes of a resize by size: in_size / out_size, and that of aligned corners.
std::optional<AffineTerms> fit_affine(const IndexMap& map);

// Returns an equivalent repeat or affine map if one is found, and otherwise `map`. Most
// floating-point maps with out_size <= kMaxFit have such an equivalent, which needs no table.
IndexMap simplify_map(const IndexMap& map);

// Returns whether no two outputs of `map` read the same source.
bool is_one_to_one(const IndexMap& map);

// Returns whether the preimage sizes of `map` may be nonuniform: a preimage has more than
// 2 * ceil(out_size / in_size) + 2 outputs, the unread sources at the ends of the axis exceed both
// in_size / 8 and 2 * (in_size / out_size) + 2, an output is out of bounds, or `map` reads tensors.
bool has_nonuniform_preimage_sizes(const IndexMap& map);

// If `map` is a shift or a reversal that clamps nothing, returns the map from each source to the
// one output that reads it. A gather with that map and a fill value of zero is the backward pass.
std::optional<IndexMap> invert_map(const IndexMap& map);

// Estimates the maximum number of outputs that read one source. The result is at least 1. Only the
// ends of the axis are evaluated, so it can be an underestimate, and memory safety must never
// depend on it.
int64_t estimate_max_preimage_size(const IndexMap& map);

// Returns get_source(i) before clamping as a FastAffine, or nullopt unless `map` is affine with
// terms that make_fast_affine() supports.
std::optional<FastAffine> make_fast_source(const IndexMap& map);

// Returns the function from source j to the first output that reads j or a later source, for
// 0 < j < in_size. Requires an increasing affine map with no fill and with terms that
// make_fast_affine() supports; otherwise returns nullopt.
std::optional<FastAffine> make_fast_preimage_begin(const IndexMap& map);

}  // namespace torch_resize
