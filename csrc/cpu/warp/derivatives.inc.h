// The loops from WarpTile::product to the gradient of the grid or the matrix. The compiler
// vectorizes them. loops.inc.h includes this file.

// Writes the row `axis` of tile.gradient, from tile.product.
template <int kAxes, int kTaps, class S>
TR_FLATTEN void differentiate_axis(const WarpTile<S> tile, int axis, S coordinate_scale) {
  const int count = count_columns(tile);
  const int tap_stride = 1 << (kTaps / 2 * axis);
  S* const gradients = tile.gradient[axis];
  std::fill_n(gradients, count, 0);
  for (int first_tap = 0; first_tap < tile.tap_count; ++first_tap) {
    if (get_axis_tap<kTaps>(first_tap, axis) != 0) continue;
    const auto get_weights = [&](int axis_offset) {
      const int other = (axis + axis_offset) % kAxes;
      return tile.axis_weight[other * kTaps + get_axis_tap<kTaps>(first_tap, other)];
    };
    const S* second = get_weights(1);
    const S* third = get_weights(2);
#pragma omp simd
    for (int i = 0; i < count; ++i) {
      S derivative = 0;
      TR_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        derivative += tile.product[first_tap + tap * tap_stride][i] *
                      compute_tap_derivative<kTaps>(tile.fraction[axis][i], tap);
      }
      gradients[i] += derivative * (kAxes == 3 ? second[i] * third[i] : second[i]);
    }
  }
#pragma omp simd
  for (int i = 0; i < count; ++i)
    gradients[i] = apply_slope(gradients[i], tile.slope[axis][i], coordinate_scale);
}

// Writes the sum of the tile's terms in the gradient of an affine matrix to `matrix`.
template <class S>
void sum_matrix_terms(const WarpTile<S>& tile, int axis_count, S* matrix) {
  for (int axis = 0; axis < axis_count; ++axis) {
    const S* gradients = tile.gradient[axis];
    for (int column = 0; column <= axis_count; ++column) {
      S sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int i = 0; i < tile.point_count; ++i) {
        sum += column < axis_count ? gradients[i] * static_cast<S>(tile.output_index[column][i])
                                   : gradients[i];
      }
      *matrix++ = sum;
    }
  }
}
