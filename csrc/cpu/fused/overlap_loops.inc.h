// The LossLoops of the overlap sums.
// NOLINTBEGIN(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
namespace {

// Writes OverlapElement::target under softmax to `targets`.
template <class S>
void read_class_targets(const OverlapProblem& problem, const LogitRow<S> row) {
  const PixelArrays<S> arrays(row);
  read_targets(problem.base, row);
#pragma omp simd
  for (int64_t x = 0; x < arrays.pitch; ++x)
    arrays.targets[x] = row.targets[x] >= 0 ? static_cast<S>(row.targets[x]) : kIgnoredTarget<S>;
}

// Writes `targets` and the first row of `exps` for class c under sigmoid.
template <class S>
void prepare_sigmoid_class(const OverlapProblem& problem, const LogitRow<S> row, int64_t c) {
  const PixelArrays<S> arrays(row);
  const S ignored_mask = problem.get_ignored_mask<S>();
  const int64_t first = problem.get_mask_index(row.sample, c, row.first_pixel);
  const PrefetchRange next_masks = problem.visit_masks<S>([&](const auto* masks) {
#pragma omp simd
    for (int32_t x = 0; x < row.low.count; ++x)
      arrays.targets[x] = encode_mask_target(static_cast<S>(masks[first + x]), ignored_mask);
    return PrefetchRange{masks, problem.get_mask_index(row.sample, c, row.next_pixel),
                         sizeof(*masks)};
  });
  std::fill(arrays.targets + row.low.count, arrays.targets + arrays.pitch, kIgnoredTarget<S>);
  for_each_exp<SigmoidFormulas>(
      problem.base.logits, row, c, next_masks,
      [&](const Vec<S>& exp, int64_t /*offset*/, int64_t x) { exp.store(arrays.exps + x); });
}

// Calls visit(formulas, c, exps) for each class, after writing its `targets`. `exps` has the
// results of compute_exp() for that class. Under softmax, prepare_softmax() must write those of all
// classes.
template <class S, class PrepareSoftmax, class Visit>
C10_ALWAYS_INLINE void for_each_overlap_class(const OverlapProblem& problem, const LogitRow<S>& row,
                                              const PrepareSoftmax& prepare_softmax,
                                              const Visit& visit) {
  const PixelArrays<S> arrays(row);
  if (problem.is_sigmoid) {
    const SigmoidFormulas<VectorMath<S>> formulas(problem);
    for (int64_t c = 0; c < row.low.class_count; ++c) {
      prepare_sigmoid_class(problem, row, c);
      visit(formulas, c, arrays.exps);
    }
    return;
  }
  const SoftmaxFormulas<VectorMath<S>> formulas(problem);
  read_class_targets(problem, row);
  prepare_softmax();
  for (int64_t c = 0; c < row.low.class_count; ++c)
    visit(formulas, c, arrays.exps + c * arrays.pitch);
}

template <class S>
[[gnu::flatten]] void add_overlap_sums(S* sums, const OverlapProblem& problem, LogitRow<S> row) {
  const auto prepare_softmax = [&] {
    compute_softmax</*kKeepsExps=*/true>(problem.base, row, problem.has_loss);
  };
  for_each_overlap_class(
      problem, row, prepare_softmax, [&](const auto formulas, int64_t c, const S* exps) {
        const ClassCoefficients<S> coefficients = problem.get_coefficients<S>(row.sample, c);
        Vec<S> row_sums[kOverlapSumCount];
        std::fill_n(row_sums, kOverlapSumCount, Vec<S>(0));
        for_each_element(row, c, [&](const auto& element, int64_t /*offset*/, int64_t x) {
          add_overlap_terms<VectorMath<S>>(
              row_sums, element,
              formulas.compute_values(element, coefficients, Vec<S>::loadu(exps + x)));
        });
        TR_UNROLL
        for (int k = 0; k < kOverlapSumCount; ++k)
          add_to_array(sums + (c * kOverlapSumCount + k) * kTileAlignment, row_sums[k]);
      });
}

// Writes `exps`, and OverlapElement::offset of the backward pass to `offsets`.
template <class S>
void compute_offsets(const OverlapProblem& problem, const LogitRow<S> row) {
  const SoftmaxFormulas<VectorMath<S>> formulas(problem);
  const PixelArrays<S> arrays(row);
  read_softmax(problem.base, row);
  std::fill_n(arrays.offsets, arrays.pitch, 0);
  for (int64_t c = 0; c < row.low.class_count; ++c) {
    const ClassCoefficients<S> coefficients = problem.get_coefficients<S>(row.sample, c);
    write_softmax_exps(arrays.exps + c * arrays.pitch, problem.base, row, c);
    for_each_element(row, c, [&](const auto& element, int64_t offset, int64_t x) {
      formulas.add_offset_term(element, coefficients, Vec<S>::loadu(arrays.exps + offset))
          .store(arrays.offsets + x);
    });
  }
}

template <class S>
[[gnu::flatten]] void write_overlap_gradient(GradientRow<S> gradient, const OverlapProblem& problem,
                                             LogitRow<S> row) {
  const auto prepare_softmax = [&] { compute_offsets(problem, row); };
  for_each_overlap_class(
      problem, row, prepare_softmax, [&](const auto formulas, int64_t c, const S* exps) {
        const ClassCoefficients<S> coefficients = problem.get_coefficients<S>(row.sample, c);
        for_each_element(row, c, [&](const auto& element, int64_t offset, int64_t x) {
          const Vec<S> terms =
              formulas.compute_gradient(element, coefficients, Vec<S>::loadu(exps + x));
          store_gradient(gradient, offset, mask_ignored<VectorMath<S>>(element, terms));
        });
      });
}

}  // namespace
// NOLINTEND(misc-anonymous-namespace-in-header, misc-definitions-in-headers)
