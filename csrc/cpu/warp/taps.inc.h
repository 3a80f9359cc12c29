// The loops that fill a WarpTile from the definitions in warp/sampling.h. The compiler vectorizes
// them. loops.inc.h includes this file.

template <class S>
void tabulate_output_indices(const WarpProblem& problem, const WarpTile<S>& tile) {
  const int32_t width = problem.output_size[0];
  const int32_t height = problem.output_size[1];
  const int count = tile.point_count;
  for (int begin = 0; begin < count;) {
    const int32_t row = (tile.first_point + begin) / width;
    const int32_t x = (tile.first_point + begin) % width;
    const int length = std::min(count - begin, width - x);
    std::iota(tile.output_index[0] + begin, tile.output_index[0] + begin + length, x);
    std::fill_n(tile.output_index[1] + begin, length, row % height);
    std::fill_n(tile.output_index[2] + begin, length, row / height);
    begin += length;
  }
}

// Copies the grid values of the tile to tile.fraction.
template <class S>
TR_FLATTEN void load_grid_values(const WarpProblem& problem, const WarpTile<S>& tile) {
  const Planes& grid = problem.grid;
  const S* values = grid.get_address<S>(tile.sample, 0, tile.first_point);
  if (is_packed(grid, problem.axis_count)) {
    return visit_constant<2, 3>(problem.axis_count, [&](auto axes) {
      transpose_points<false, decltype(axes)::value>(tile.fraction, values, tile.point_count);
    });
  }
  for (int axis = 0; axis < problem.axis_count; ++axis) {
    copy_elements(values + axis * grid.channel_stride, grid.position_stride, tile.fraction[axis], 1,
                  tile.point_count);
  }
}

// Writes the pixel coordinates of the points to tile.fraction.
template <class S>
void tabulate_coordinates(const WarpProblem& problem, const WarpTile<S>& tile) {
  if (problem.coordinates >= GridKind::kDisplacement) tabulate_output_indices(problem, tile);
  if (problem.coordinates != GridKind::kAffine) load_grid_values(problem, tile);
  const int count = count_columns(tile);
  const TileTable<int32_t> index = tile.output_index;
  for (int axis = 0; axis < problem.axis_count; ++axis) {
    S* const coordinates = tile.fraction[axis];
    const int32_t n = problem.input_size[axis];
    if (problem.coordinates == GridKind::kAffine) {
      const MatrixRow<S> row(problem, tile.sample, axis);
      for (int i = 0; i < count; ++i)
        coordinates[i] = row.transform_point(index[0][i], index[1][i], index[2][i]);
    }
    visit_constant<GridKind::kNormalized, GridKind::kNormalizedCorners, GridKind::kDisplacement>(
        problem.coordinates, [&](auto kind) {
          for (int i = 0; i < count; ++i)
            coordinates[i] = convert_grid_value(kind, coordinates[i], n, index[axis][i]);
        });
  }
}

// Writes the rows of `axis` in the tile, given the coordinates in tile.fraction.
template <int kTaps, PadMode kPadding, class S>
TR_FLATTEN void tabulate_axis(const WarpTile<S>& tile, int axis, int32_t n) {
  const int count = count_columns(tile);
  S* const fractions = tile.fraction[axis];
  S* const slopes = tile.slope[axis];
  int32_t* const first_taps = tile.first_tap[axis];
  const TileTable<int32_t> indices{tile.axis_index[axis * kTaps], tile.axis_index.pitch};
  const TileTable<S> weights{tile.axis_weight[axis * kTaps], tile.axis_weight.pitch};
#pragma omp simd
  for (int i = 0; i < count; ++i) {
    S x = fractions[i];
    S slope = fold_coordinate(kPadding, x, n);
    clamp_coordinate<kTaps>(kPadding, x, slope, n);
    fractions[i] = x;
    slopes[i] = slope;
  }
#pragma omp simd
  for (int i = 0; i < count; ++i) {
    const auto location = split_coordinate<kTaps>(kPadding, fractions[i], slopes[i], n);
    first_taps[i] = location.first_tap;
    fractions[i] = location.fraction;
    slopes[i] = location.slope;
  }
#pragma omp simd
  for (int i = 0; i < count; ++i) {
    const int32_t first_tap = first_taps[i];
    const S fraction = fractions[i];
    TR_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      indices[tap][i] = pad_tap<kTaps>(kPadding, first_tap + tap, n);
      weights[tap][i] = compute_tap_weight<kTaps>(fraction, tap);
    }
  }
}

// Writes the Cartesian product of the taps of all axes to tile.pixel and tile.weight.
template <int kAxes, int kTaps, class S>
void combine_axes(const WarpProblem& problem, const WarpTile<S> tile) {
  const int count = count_columns(tile);
  const int32_t width = problem.input_size[0];
  const int32_t height = problem.input_size[1];
  for (int row_tap = 0; row_tap < tile.tap_count; row_tap += kTaps) {
    const int y_row = kTaps + get_axis_tap<kTaps>(row_tap, 1);
    const int z_row = 2 * kTaps + get_axis_tap<kTaps>(row_tap, 2);
#pragma omp simd
    for (int i = 0; i < count; ++i) {
      const int32_t y = tile.axis_index[y_row][i];
      const int32_t z = kAxes == 3 ? tile.axis_index[z_row][i] : 0;
      const S weight = tile.axis_weight[y_row][i] * (kAxes == 3 ? tile.axis_weight[z_row][i] : 1);
      const int32_t row_pixel = (z * height + y) * width;
      TR_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const int32_t x = tile.axis_index[tap][i];
        tile.pixel[row_tap + tap][i] = (row_pixel + x) | (x | y | z) >> 31;
        tile.weight[row_tap + tap][i] = weight * tile.axis_weight[tap][i];
      }
    }
  }
}

template <int kAxes, int kTaps, class S>
void find_interior_vectors(const WarpProblem& problem, const WarpTile<S> tile) {
  int32_t max_first_taps[kAxes];
  for (int axis = 0; axis < kAxes; ++axis) max_first_taps[axis] = problem.input_size[axis] - kTaps;
  for (int64_t first = 0; first < tile.point_count; first += kLaneCount<S>) {
    int32_t signs = 0;
#pragma omp simd reduction(| : signs)
    for (int lane = 0; lane < kLaneCount<S>; ++lane) {
      TR_UNROLL
      for (int axis = 0; axis < kAxes; ++axis) {
        const int32_t first_tap = (tile.first_tap[axis] + first)[lane];
        signs |= first_tap | (max_first_taps[axis] - first_tap);
      }
    }
    tile.is_interior[first / kLaneCount<S>] = signs >= 0;
  }
}

template <class S>
void tabulate_taps(const WarpProblem& problem, const WarpTile<S>& tile) {
  tabulate_coordinates(problem, tile);
  visit_constant<1, 2, kCubicTaps>(problem.tap_count, [&](auto taps) {
    constexpr int kTaps = decltype(taps)::value;
    visit_constant<PadMode::constant, PadMode::clamp_to_edge, PadMode::reflect, PadMode::symmetric,
                   PadMode::periodic>(problem.padding, [&](auto padding) {
      for (int axis = 0; axis < problem.axis_count; ++axis)
        tabulate_axis<kTaps, decltype(padding)::value>(tile, axis, problem.input_size[axis]);
    });
    visit_constant<2, 3>(problem.axis_count, [&](auto axes) {
      combine_axes<decltype(axes)::value, kTaps>(problem, tile);
      if (kTaps > 1 && !has_channel_lanes(problem))
        find_interior_vectors<decltype(axes)::value, kTaps>(problem, tile);
    });
  });
}
