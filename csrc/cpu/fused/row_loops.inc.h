// The loops over a LogitRow that all losses share. They take their rows by value, so that vector
// stores cannot alias the fields.
// NOLINTBEGIN(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
namespace {

// The rows of LogitRow::scratch, with a value for each pixel. `exps` has one row for each class.
// The first four hold the fields of OverlapElement, and the cross-entropy stores the weight of each
// pixel's target in `targets`.
template <class S>
struct PixelArrays {
  explicit PixelArrays(const LogitRow<S>& row) : maxima(row.scratch), pitch(row.low.pitch()) {}

  S* maxima;
  int64_t pitch;
  S* scales = maxima + pitch;
  S* offsets = scales + pitch;
  S* targets = offsets + pitch;
  S* target_terms = targets + pitch;
  S* smoothing_terms = target_terms + pitch;
  S* exps = maxima + kPixelArrayCount * pitch;
};

// All loops compute their logits here, so that the rounding is identical. Otherwise a logit could
// exceed the saved maximum by a rounding error.
template <class S>
C10_ALWAYS_INLINE Vec<S> compute_logits(const LogitRow<S>& row, int64_t offset) {
  const Vec<S> low = Vec<S>::loadu(row.low.values + offset);
  if (!row.high) return low;
  return at::vec::fmadd(Vec<S>(row.lerp.high_weight), Vec<S>::loadu(row.high + offset),
                        Vec<S>(row.lerp.low_weight) * low);
}

// Calls visit(element, offset, x) for each vector of class c. `offset` is its index in a tile. The
// compiler omits the loads of the fields that visit() does not use.
template <class S, class Visit>
C10_ALWAYS_INLINE void for_each_element(const LogitRow<S>& row, int64_t c, const Visit& visit) {
  const PixelArrays<S> arrays(row);
  for (int64_t x = 0; x < arrays.pitch; x += Vec<S>::size()) {
    const int64_t offset = c * arrays.pitch + x;
    visit(OverlapElement<Vec<S>>{compute_logits(row, offset), Vec<S>::loadu(arrays.targets + x),
                                 Vec<S>::loadu(arrays.maxima + x), Vec<S>::loadu(arrays.scales + x),
                                 Vec<S>::loadu(arrays.offsets + x)},
          offset, x);
  }
}

template <class S>
C10_ALWAYS_INLINE void add_to_array(S* sums, const Vec<S>& terms) {
  (Vec<S>::loadu(sums) + terms).store(sums);
}

template <class S>
C10_ALWAYS_INLINE void store_gradient(const GradientRow<S>& gradient, int64_t offset,
                                      const Vec<S>& terms) {
  if (!gradient.accumulates) return terms.store(gradient.low + offset);
  const auto add_terms = [&](S* sums, S weight) {
    at::vec::fmadd(Vec<S>(weight), terms, Vec<S>::loadu(sums)).store(sums);
  };
  add_terms(gradient.low + offset, gradient.low_weight);
  if (gradient.high) add_terms(gradient.high + offset, gradient.high_weight);
}

// The elements of an array that the next LogitRow will access.
struct PrefetchRange {
  const void* array = nullptr;
  int64_t first = 0;
  int64_t element_bytes = 0;

  C10_ALWAYS_INLINE void prefetch_element(int64_t x) const {
    prefetch<2>(array, (first + x) * element_bytes);
  }
};

// Returns class c's share of the next tile of src, if the resize is the identity.
template <class S>
PrefetchRange get_next_logits(const LerpProblem& logits, const LogitRow<S>& row, int64_t c) {
  if (!logits.is_identity) return {row.scratch};
  const int64_t first =
      logits.is_channels_last
          ? row.next_pixel * logits.class_count + c * row.low.count
          : row.next_pixel + (row.sample * (logits.class_count - 1) + c) * logits.src_plane_size();
  return {logits.src, first, logits.dtype < DType::kFloat ? 2 : int64_t{sizeof(S)}};
}

// Returns the next class indices for class 0, and otherwise the next Softmax values.
template <class S>
PrefetchRange get_next_pixels(const CrossEntropyProblem& problem, const LogitRow<S>& row,
                              int64_t c) {
  if (c > 0) return {problem.softmax, row.next_pixel, sizeof(Softmax<S>)};
  return {problem.targets, row.next_pixel, problem.has_byte_targets ? 1 : int64_t{sizeof(int64_t)}};
}

// Calls visit(exp, offset, x) with Formulas::compute_exp() of each vector of class c. This is the
// longest loop, so it also prefetches `next_range` and the next logits.
template <template <class> class Formulas, class S, class Visit>
C10_ALWAYS_INLINE void for_each_exp(const LerpProblem& logits, const LogitRow<S>& row, int64_t c,
                                    const PrefetchRange next_range, const Visit& visit) {
  const PrefetchRange next_logits = get_next_logits(logits, row, c);
  for_each_element(row, c, [&](const auto& element, int64_t offset, int64_t x) {
    next_logits.prefetch_element(x);
    next_range.prefetch_element(x);
    visit(Formulas<VectorMath<S>>::compute_exp(element), offset, x);
  });
}

// Writes class c of `exps` under softmax. Requires `maxima`.
template <class S>
C10_ALWAYS_INLINE void write_softmax_exps(S* exps, const CrossEntropyProblem& problem,
                                          const LogitRow<S>& row, int64_t c) {
  for_each_exp<SoftmaxFormulas>(
      problem.logits, row, c, get_next_pixels(problem, row, c),
      [&](const Vec<S>& exp, int64_t /*offset*/, int64_t x) { exp.store(exps + x); });
}

// Returns the mask of the pixels in the vector at x whose target is class c.
template <class S>
C10_ALWAYS_INLINE Vec<S> is_target_class(const LogitRow<S>& row, int64_t x, int64_t c) {
  using Indices = Vec<ClassIndex<S>>;
  return at::vec::cast<S>(Indices::loadu(row.targets + x) ==
                          Indices(static_cast<ClassIndex<S>>(c)));
}

// Writes the class index of each pixel to `row.targets`, or -1 for an ignored pixel or padding.
template <class S>
void read_targets(const CrossEntropyProblem& problem, const LogitRow<S> row) {
  const int64_t ignore_index = problem.ignore_index;
  const auto read_indices = [&](const auto* targets) {
    int64_t invalid_count = 0;
#pragma omp simd reduction(+ : invalid_count)
    for (int32_t x = 0; x < row.low.count; ++x) {
      const int64_t target = targets[row.first_pixel + x];
      const int64_t index = target == ignore_index ? -1 : target;
      invalid_count += (target != ignore_index) & ((target < 0) | (target >= row.low.class_count));
      row.targets[x] = static_cast<ClassIndex<S>>(index);
    }
    return invalid_count;
  };
  const int64_t invalid_count = problem.has_byte_targets
                                    ? read_indices(static_cast<const uint8_t*>(problem.targets))
                                    : read_indices(static_cast<const int64_t*>(problem.targets));
  for (int32_t x = 0; invalid_count > 0 && x < row.low.count; ++x)
    check_target(problem, row.first_pixel + x);
  std::fill(row.targets + row.low.count, row.targets + row.low.pitch(), -1);
}

// Computes and saves each pixel's Softmax. Writes `maxima` and `scales`, and either `exps` or, to
// `target_terms`, the logit of each pixel's target. If `has_loss`, writes the logarithm of the sum
// of the exponentials to `offsets`.
template <bool kKeepsExps, class S>
void compute_softmax(const CrossEntropyProblem& problem, const LogitRow<S> row, bool has_loss) {
  const PixelArrays<S> arrays(row);
  for (int64_t x = 0; x < arrays.pitch; x += Vec<S>::size()) {
    Vec<S> max(-std::numeric_limits<S>::infinity());
    Vec<S> target_logit(0);
    for (int64_t c = 0; c < row.low.class_count; ++c) {
      const Vec<S> logit = compute_logits(row, c * arrays.pitch + x);
      max = at::vec::clamp_min(logit, max);
      target_logit = target_logit | (is_target_class(row, x, c) & logit);
    }
    max.store(arrays.maxima + x);
    if constexpr (!kKeepsExps) target_logit.store(arrays.target_terms + x);
  }
  std::fill_n(arrays.offsets, arrays.pitch, 0);
  for (int64_t c = 0; c < row.low.class_count; ++c) {
    for_each_exp<SoftmaxFormulas>(problem.logits, row, c, get_next_pixels(problem, row, c),
                                  [&](const Vec<S>& exp, int64_t offset, int64_t x) {
                                    if constexpr (kKeepsExps) exp.store(arrays.exps + offset);
                                    add_to_array(arrays.offsets + x, exp);
                                  });
  }
  for (int64_t x = 0; x < arrays.pitch; x += Vec<S>::size()) {
    const Vec<S> sum = Vec<S>::loadu(arrays.offsets + x);
    sum.reciprocal().store(arrays.scales + x);
    if (has_loss) VectorMath<S>::log(sum).store(arrays.offsets + x);
  }
  Softmax<S>* const saved = static_cast<Softmax<S>*>(problem.softmax) + row.first_pixel;
#pragma omp simd
  for (int32_t x = 0; x < row.low.count; ++x) {
    saved[x].max = arrays.maxima[x];
    saved[x].scale = arrays.scales[x];
  }
}

// Writes `maxima` and `scales` from the saved Softmax.
template <class S>
void read_softmax(const CrossEntropyProblem& problem, const LogitRow<S> row) {
  const PixelArrays<S> arrays(row);
  const Softmax<S>* const saved = static_cast<const Softmax<S>*>(problem.softmax) + row.first_pixel;
#pragma omp simd
  for (int32_t x = 0; x < row.low.count; ++x) {
    arrays.maxima[x] = saved[x].max;
    arrays.scales[x] = saved[x].scale;
  }
}

}  // namespace
// NOLINTEND(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
