// The forward and the backward traversals that all CPU losses share. Each passes LogitRows to the
// loss. The tasks do not depend on the thread count, so the summation order is deterministic.
#pragma once

#include <c10/util/FunctionRef.h>

#include "cpu/fused/lerp.h"
#include "cpu/fused/tuning.h"

namespace torch_resize::cpu {

// Partitions `size` indices into `count` ranges whose lengths differ by at most 1.
struct AxisPartition {
  int64_t size;
  int64_t count;

  AxisPartition(int64_t size, int64_t max_length)
      : size(size), count(ceil_div(size, std::max<int64_t>(max_length, 1))) {}

  // Removes the innermost coordinate from the flat index `task`, and returns that part's index
  // range.
  IndexRange pop_range(int64_t& task) const {
    const int64_t k = pop_coordinate(task, count);
    const auto first = static_cast<int32_t>(k * size / count);
    return {first, static_cast<int32_t>((k + 1) * size / count) - first};
  }
};

// Returns the target number of pixels in a LogitRow. It is a multiple of kTileAlignment.
inline int64_t compute_row_length(const LerpProblem& logits) {
  return round_up<int64_t>(std::clamp(kLossLogitsPerRow / logits.class_count, kLossMinPixelsPerRow,
                                      kLossMaxPixelsPerRow),
                           kTileAlignment);
}

// Calls run_tasks(begin, end) for ranges of [0, task_count), in parallel with a grain size of about
// kLogitsPerThread resized logits.
template <class RunTasks>
void for_each_task_range(const LerpProblem& logits, int64_t task_count, const RunTasks& run_tasks) {
  const double logit_count = static_cast<double>(logits.sample_count * logits.class_count) *
                             logits.depth.out_size() * logits.rows.out_size() *
                             logits.columns.out_size();
  const auto grain =
      static_cast<int64_t>(static_cast<double>(task_count) * kLogitsPerThread / logit_count);
  at::parallel_for(0, task_count, grain, run_tasks);
}

// The tasks of both passes if `logits.is_identity`. A task owns up to kLossRowsPerTask consecutive
// LogitRows of one sample, whose pixels are treated as a single axis.
template <class S>
class IdentityTasks {
 public:
  explicit IdentityTasks(const LerpProblem& logits)
      : logits_(logits),
        row_length_(compute_row_length(logits)),
        task_length_(row_length_ * kLossRowsPerTask),
        tasks_per_sample_(ceil_div(logits.src_plane_size(), task_length_)) {}

  int64_t size() const { return tasks_per_sample_ * logits_.sample_count; }

  // Calls run_task(index, for_each_row) for each task, in parallel. for_each_row(visit) calls
  // visit(row) for each LogitRow of the task. The tasks of a sample have consecutive indices.
  // Unless `dst` is null, the tile of each row is stored in it after visit().
  template <class RunTask>
  void run_tasks(const RunTask& run_task, void* dst = nullptr) const {
    const int64_t plane_size = logits_.src_plane_size();
    for_each_task_range(logits_, size(), [&](int64_t begin, int64_t end) {
      TileWorkspace<S> workspace(logits_);
      TileBuffer<S> buffer;
      for (int64_t index = begin; index < end; ++index) {
        int64_t sample = index;
        const int64_t first = pop_coordinate(sample, tasks_per_sample_) * task_length_;
        const int64_t task_end = std::min(first + task_length_, plane_size);
        run_task(index, [&](const auto& visit) {
          for (int64_t position = first; position < task_end; position += row_length_) {
            const auto count = static_cast<int32_t>(std::min(row_length_, task_end - position));
            const Tile<S> tile = workspace.load_tile(buffer, sample, position, count);
            const int64_t pixel = sample * plane_size + position;
            visit(workspace.make_row(tile, nullptr, {0, 1, 0}, sample, pixel, pixel + count));
            if (dst) workspace.store_tile(dst, tile, sample, position);
          }
        });
      }
    });
  }

 private:
  const LerpProblem& logits_;
  int64_t row_length_;
  int64_t task_length_;
  int64_t tasks_per_sample_;
};

// The forward pass of any resize, with the interface of IdentityTasks. A task owns a chunk of
// output columns in a range of row intervals.
template <class S>
class ForwardTasks {
 public:
  explicit ForwardTasks(const LerpProblem& logits)
      : geometry_{logits},
        chunks_(logits.columns.out_size(), compute_row_length(logits)),
        row_ranges_(logits.rows.in_size(), kLossRowsPerTask) {}

  int64_t size() const {
    return chunks_.count * row_ranges_.count * geometry_.problem.depth.out_size() *
           geometry_.problem.sample_count;
  }

  template <class RunTask>
  void run_tasks(const RunTask& run_task) const {
    const LerpProblem& logits = geometry_.problem;
    for_each_task_range(logits, size(), [&](int64_t begin, int64_t end) {
      TileWorkspace<S> workspace(logits);
      IntervalReader<S> reader(geometry_, workspace);
      for (int64_t index = begin; index < end; ++index) {
        int64_t sample = index;
        const IndexRange columns = chunks_.pop_range(sample);
        const IndexRange intervals = row_ranges_.pop_range(sample);
        const auto z = static_cast<int32_t>(pop_coordinate(sample, logits.depth.out_size()));
        reader.select_columns(sample, columns);
        run_task(index, [&](const auto& visit) {
          for (int32_t interval = intervals.first; interval < intervals.end(); ++interval)
            reader.for_each_row(z, interval, visit);
        });
      }
    });
  }

 private:
  LerpGeometry<S> geometry_;
  AxisPartition chunks_;
  AxisPartition row_ranges_;
};

// Calls visit(tasks) with the IdentityTasks or the ForwardTasks of `logits`.
template <class S, class Visit>
void visit_forward_tasks(const LerpProblem& logits, const Visit& visit) {
  if (logits.is_identity) return visit(IdentityTasks<S>(logits));
  visit(ForwardTasks<S>(logits));
}

// The loss of the backward pass: writes or adds the gradient of `row`.
template <class S>
using WriteGradient =
    c10::function_ref<void(const GradientRow<S>& gradient, const LogitRow<S>& row)>;

// The state of one thread in the backward pass of any resize.
template <class S>
class GradientWorker {
 public:
  GradientWorker(const LerpGeometry<S>& geometry, WriteGradient<S> write_gradient, void* dst)
      : geometry_(geometry),
        write_gradient_(write_gradient),
        dst_(dst),
        workspace_(geometry.problem),
        reader_(geometry, workspace_) {}

  // Writes `rows` and `columns` of one depth slice of the gradient, by iterating over the intervals
  // that read those rows. Interval j adds to rows j and j + 1, and completes row j.
  void run_task(int64_t sample, int32_t slice, IndexRange rows, IndexRange columns) {
    const int64_t class_count = geometry_.problem.class_count;
    const IndexRange preimage = geometry_.columns.get_preimage(columns);
    const IndexRange slices = geometry_.depth.get_preimage({slice, 1});
    reader_.select_columns(sample, preimage);
    Tile<S> low = sum_buffers_[0].make_tile(class_count, preimage.count);
    Tile<S> high = sum_buffers_[1].make_tile(class_count, preimage.count);
    const Tile<S> result = result_buffer_.make_tile(class_count, columns.count);
    std::fill_n(high.values, high.size(), 0);
    for (int32_t interval = std::max(rows.first - 1, 0); interval < rows.end(); ++interval) {
      std::swap(low, high);
      if (interval + 1 < rows.end()) std::fill_n(high.values, high.size(), 0);
      for (int32_t z = slices.first; z < slices.end(); ++z) {
        const Lerp<S> depth = geometry_.depth[z];
        const S depth_weight = depth.low == slice ? depth.low_weight : depth.high_weight;
        if (depth_weight == 0) continue;
        reader_.for_each_row(z, interval, [&](const LogitRow<S>& row) {
          write_gradient_({low.values, row.high ? high.values : nullptr, /*accumulates=*/true,
                           depth_weight * row.lerp.low_weight, depth_weight * row.lerp.high_weight},
                          row);
        });
      }
      if (interval < rows.first) continue;
      workspace_.loops().add_columns(
          {geometry_.columns.get_arrays(), result, columns.first, low, preimage.first});
      workspace_.store_tile(dst_, result, sample,
                            geometry_.get_src_position(slice, interval, columns.first));
    }
  }

 private:
  const LerpGeometry<S>& geometry_;
  WriteGradient<S> write_gradient_;
  void* dst_;
  TileWorkspace<S> workspace_;
  IntervalReader<S> reader_;
  TileBuffer<S> sum_buffers_[2];
  TileBuffer<S> result_buffer_;
};

// Writes the gradient of `logits.src` to `dst`.
template <class S>
void run_gradient_tasks(const LerpProblem& logits, void* dst, WriteGradient<S> write_gradient) {
  if (logits.is_identity) {
    const auto run_task = [&](int64_t /*index*/, const auto& for_each_row) {
      for_each_row([&](const LogitRow<S>& row) {
        write_gradient({row.low.values, nullptr, /*accumulates=*/false, 1, 0}, row);
      });
    };
    return IdentityTasks<S>(logits).run_tasks(run_task, dst);
  }
  const LerpGeometry<S> geometry{logits};
  const int64_t column_count = logits.columns.in_size();
  const AxisPartition chunks(
      column_count, std::max(compute_row_length(logits) * column_count / logits.columns.out_size(),
                             kBackwardMinChunkColumns));
  const AxisPartition row_ranges(logits.rows.in_size(), kLossRowsPerTask);
  const int64_t task_count =
      chunks.count * row_ranges.count * logits.depth.in_size() * logits.sample_count;
  for_each_task_range(logits, task_count, [&](int64_t begin, int64_t end) {
    GradientWorker<S> worker(geometry, write_gradient, dst);
    for (int64_t index = begin; index < end; ++index) {
      int64_t sample = index;
      const IndexRange columns = chunks.pop_range(sample);
      const IndexRange rows = row_ranges.pop_range(sample);
      const auto slice = static_cast<int32_t>(pop_coordinate(sample, logits.depth.in_size()));
      worker.run_task(sample, slice, rows, columns);
    }
  });
}

}  // namespace torch_resize::cpu
