// One launch for up to Batch::kCapacity problems of different sizes. Their descriptors are passed
// as the kernel parameter, so nothing is copied from host memory later, and a CUDA graph can
// capture them.
#pragma once

#include <vector>

#include "cuda/common/launch.cuh"

namespace torch_resize::cuda {

// The grid has one row of blocks for each item, at blockIdx.y. Its width is the maximum
// Item::block_count, so a block must return if blockIdx.x >= its item's block_count.
template <class Item>
struct Batch {
  static constexpr size_t kMaxParameterBytes = 32764;
  static constexpr size_t kCapacity = std::min<size_t>(64, kMaxParameterBytes / sizeof(Item));

  Item items[kCapacity];

  __device__ const Item& get_block_item() const { return items[blockIdx.y]; }
};

template <LaunchOrder kOrder = LaunchOrder::kSerial, class Item>
void launch_batches(void (*kernel)(Batch<Item>), const std::vector<Item>& items, int thread_count,
                    int64_t shared_bytes, Stream stream) {
  Batch<Item> batch;
  for (size_t first = 0; first < items.size(); first += batch.kCapacity) {
    Grid grid(0, static_cast<int64_t>(std::min(items.size() - first, batch.kCapacity)));
    for (int64_t k = 0; k < grid.y; ++k) {
      batch.items[k] = items[first + k];
      grid.x = std::max<int64_t>(grid.x, batch.items[k].block_count);
    }
    launch_kernel<kOrder>(kernel, grid, thread_count, shared_bytes, stream, batch);
  }
}

}  // namespace torch_resize::cuda
