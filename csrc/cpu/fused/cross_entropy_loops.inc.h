// The LossLoops of the cross-entropy.
// NOLINTBEGIN(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
namespace {

// Writes the class weight of each pixel's target to `weights`. It is arbitrary for an ignored
// pixel.
template <class S>
void read_target_weights(S* weights, const CrossEntropyProblem& problem, const LogitRow<S> row) {
  const auto* const class_weights = static_cast<const S*>(problem.class_weights);
  if (!class_weights) return std::fill(weights, weights + row.low.count, 1);
  for (int32_t x = 0; x < row.low.count; ++x)
    weights[x] = class_weights[std::max<int64_t>(row.targets[x], 0)];
}

// Adds each pixel's CrossEntropyFormulas::compute_smoothing_loss() to `target_terms`.
template <class S>
void add_smoothing_losses(const CrossEntropyParams<S>& params, const LogitRow<S> row) {
  const CrossEntropyFormulas<S> formulas = params.formulas;
  const PixelArrays<S> arrays(row);
  std::fill_n(arrays.smoothing_terms, arrays.pitch, 0);
  for (int64_t c = 0; c < row.low.class_count; ++c) {
    const Vec<S> weight(
        formulas.scale_for_smoothing(params.problem.template get_class_weight<S>(c)));
    for_each_element(row, c, [&](const auto& element, int64_t /*offset*/, int64_t x) {
      add_to_array(arrays.smoothing_terms + x, weight * (element.max - element.logit));
    });
  }
#pragma omp simd
  for (int32_t x = 0; x < row.low.count; ++x)
    arrays.target_terms[x] +=
        formulas.compute_smoothing_loss(arrays.offsets[x], arrays.smoothing_terms[x]);
}

// Sets the `values` of ignored pixels and of the padding to 0, and returns the sum of all.
template <class S>
double mask_and_sum(S* values, const LogitRow<S> row) {
  const int64_t pitch = row.low.pitch();
  double sums[kTileAlignment] = {};
  for (int64_t x = 0; x < pitch; x += Vec<S>::size())
    VectorMath<S>::select(is_target_class(row, x, -1), Vec<S>(0), Vec<S>::loadu(values + x))
        .store(values + x);
  for (int64_t x = 0; x < pitch; x += kTileAlignment) {
#pragma omp simd
    for (int k = 0; k < kTileAlignment; ++k) sums[k] += values[x + k];
  }
  return std::reduce(sums, sums + kTileAlignment);
}

template <class S>
[[gnu::flatten]] void add_cross_entropy(CrossEntropyTotals& totals, S* losses,
                                        const CrossEntropyParams<S>& params, LogitRow<S> row) {
  const CrossEntropyProblem& problem = params.problem;
  const CrossEntropyFormulas<S> formulas = params.formulas;
  const PixelArrays<S> arrays(row);
  read_targets(problem, row);
  read_target_weights(arrays.targets, problem, row);
  compute_softmax</*kKeepsExps=*/false>(problem, row, /*has_loss=*/true);
#pragma omp simd
  for (int32_t x = 0; x < row.low.count; ++x)
    arrays.target_terms[x] = formulas.compute_target_loss(
        arrays.maxima[x], arrays.offsets[x], arrays.target_terms[x], arrays.targets[x]);
  if (formulas.has_smoothing()) add_smoothing_losses(params, row);
  totals.losses += mask_and_sum(arrays.target_terms, row);
  totals.weights += mask_and_sum(arrays.targets, row);
  if (problem.reduction == Reduction::kNone)
    std::copy_n(arrays.target_terms, row.low.count, losses + row.first_pixel);
}

// Writes each pixel's GradientTerms to `scales`, `target_terms` and `smoothing_terms`. They are 0
// for an ignored pixel.
template <class S>
void compute_gradient_terms(const S* grad_loss, const CrossEntropyParams<S>& params,
                            const LogitRow<S> row) {
  const CrossEntropyProblem& problem = params.problem;
  const CrossEntropyFormulas<S> formulas = params.formulas;
  const PixelArrays<S> arrays(row);
  read_target_weights(arrays.targets, problem, row);
  const S* grads = arrays.offsets;
  if (problem.reduction == Reduction::kNone) {
    grads = grad_loss + row.first_pixel;
  } else {
    std::fill_n(arrays.offsets, row.low.count, *grad_loss / problem.get_divisor<S>());
  }
#pragma omp simd
  for (int32_t x = 0; x < row.low.count; ++x) {
    const auto [exp_coefficient, target_coefficient, smoothing_coefficient] =
        formulas.compute_gradient_terms(grads[x], arrays.scales[x], arrays.targets[x]);
    const bool is_counted = row.targets[x] >= 0;
    arrays.scales[x] = is_counted ? exp_coefficient : 0;
    arrays.target_terms[x] = is_counted ? target_coefficient : 0;
    arrays.smoothing_terms[x] = is_counted ? smoothing_coefficient : 0;
  }
}

template <class S>
[[gnu::flatten]] void write_cross_entropy_gradient(GradientRow<S> gradient, const S* grad_loss,
                                                   const CrossEntropyParams<S>& params,
                                                   LogitRow<S> row) {
  using Math = VectorMath<S>;
  const PixelArrays<S> arrays(row);
  read_targets(params.problem, row);
  read_softmax(params.problem, row);
  compute_gradient_terms(grad_loss, params, row);
  const bool has_smoothing = params.formulas.has_smoothing();
  for (int64_t c = 0; c < row.low.class_count; ++c) {
    const Vec<S> weight(params.problem.template get_class_weight<S>(c));
    write_softmax_exps(arrays.exps, params.problem, row, c);
    for_each_element(row, c, [&](const auto& element, int64_t offset, int64_t x) {
      // The term of an ignored pixel is 0 even if its exponential is NaN.
      Vec<S> terms =
          Math::select_or_zero(element.scale != Vec<S>(0),
                               Vec<S>::loadu(arrays.exps + x) * element.scale) -
          Math::select_or_zero(is_target_class(row, x, c), Vec<S>::loadu(arrays.target_terms + x));
      if (has_smoothing) terms = terms - weight * Vec<S>::loadu(arrays.smoothing_terms + x);
      store_gradient(gradient, offset, terms);
    });
  }
}

}  // namespace
// NOLINTEND(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
