// Fills the pixels that lie outside their image. A thread owns a range of rows of each problem.
#include "cpu/common/runtime.h"
#include "cpu/common/store.h"
#include "cpu/preprocess/api.h"

namespace torch_resize::cpu {
namespace {

// Returns the outputs of the monotone `map` that have a source.
IndexRange find_inside_range(const IndexMap& map, int64_t sample) {
  IndexRange inside{0, 0};
  for (int32_t i = 0; i < map.out_size; ++i) {
    if (map.is_outside(map.get_source(i, sample))) continue;
    if (inside.count++ == 0) inside.first = i;
  }
  return inside;
}

// Fills rows [begin, end), which are numbered across the images.
void fill_rows(const BorderProblem& problem, int64_t begin, int64_t end) {
  const int64_t height = problem.rows.out_size;
  const int64_t width = problem.columns.out_size;
  const int64_t channels = problem.channel_count;
  std::vector<float> values(width * channels);
  for (int64_t x = 0; x < width; ++x) std::copy_n(problem.fill, channels, &values[x * channels]);
  IndexRange columns{};
  for (int64_t row = begin; row < end; ++row) {
    const int64_t image = row / height;
    const auto y = static_cast<int32_t>(row % height);
    if (row == begin || y == 0) columns = find_inside_range(problem.columns, image);
    const auto fill_columns = [&](int64_t first, int64_t last) {
      const int64_t offset = problem.store.get_pixel_offset(image, y, first);
      if (first < last)
        store_pixels(problem.store, {offset, last - first, 0, channels}, values.data());
    };
    if (problem.rows.is_outside(problem.rows.get_source(y, image))) {
      fill_columns(0, width);
    } else {
      fill_columns(0, columns.first);
      fill_columns(columns.end(), width);
    }
  }
}

}  // namespace

void fill_borders(const std::vector<BorderProblem>& problems) {
  for (const BorderProblem& problem : problems) {
    const int64_t grain =
        ceil_div(kBytesPerTask, int64_t{problem.columns.out_size} * problem.channel_count);
    at::parallel_for(0, problem.image_count * problem.rows.out_size, grain,
                     [&](int64_t begin, int64_t end) { fill_rows(problem, begin, end); });
  }
}

}  // namespace torch_resize::cpu
