// The CUDA implementation of a Store.
#pragma once

#include "cuda/common/vec.cuh"
#include "plan/store.h"

namespace torch_resize::cuda {

// Calls visit(write), where write(pixel_offset, channel, value) normalizes and writes one element.
// The dtype is thus selected once for all elements that visit() writes.
template <class Visit>
__device__ void visit_store(const Store& store, const Visit& visit) {
  const auto visit_as = [&](auto zero) {
    using T = decltype(zero);
    visit([&](int64_t pixel_offset, int channel, float value) {
      if constexpr (!std::is_enum_v<T>) {
        value = store.scales_integers()
                    ? store.normalize<true, true>(store.restore_constant(value), channel)
                    : store.normalize<true, false>(value, channel);
      }
      reinterpret_cast<T*>(store.data)[pixel_offset + channel * store.channel_stride] =
          downcast_from_acc<T>(value);
    });
  };
  if (store.dtype == DType::kFloat) return visit_as(float{});
  if (store.dtype == DType::kHalf) return visit_as(__half{});
  if (store.dtype == DType::kBFloat16) return visit_as(__nv_bfloat16{});
  if (store.dtype == DType::kInt8) return visit_as(Byte{});
  store.dtype == DType::kInt16 ? visit_as(Short{}) : visit_as(UnsignedShort{});
}

}  // namespace torch_resize::cuda
