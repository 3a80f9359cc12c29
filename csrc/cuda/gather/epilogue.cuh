// A gather's epilogue: the operation on a value between its load and its store. load_operand()
// loads the addend at `target`, if there is one, and store_result() stores the sum of the addend
// and the value. A kernel calls load_operand() for several targets before it calls store_result()
// for any, so those loads are in flight together.
#pragma once

#include "cuda/common/vec.cuh"
#include "cuda/gather/api.h"

namespace torch_resize::cuda {

struct Store {
  template <class W>
  __device__ W load_operand(const char* /*target*/) const {
    return {};
  }

  template <class W>
  __device__ void store_result(char* target, W value, W /*addend_value*/) const {
    store_global(target, value);
  }
};

// Adds two words element by element, as torch.add does.
template <class W>
__device__ __noinline__ W add_words(W a, W b, DType dtype) {
  return visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (sizeof(T) > sizeof(W)) {
      return a;  // Unreachable: a word is never narrower than an element.
    } else {
      constexpr int kCount = sizeof(W) / sizeof(T);
      auto x = bit_cast<AlignedVector<T, kCount>>(a);
      const auto y = bit_cast<AlignedVector<T, kCount>>(b);
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        x.values[k] = downcast_from_acc<T>(upcast_to_acc(x.values[k]) + upcast_to_acc(y.values[k]));
      }
      return bit_cast<W>(x);
    }
  });
}

struct AddAndStore {
  int64_t addend_offset;  // The byte offset from the result to the addend.
  DType dtype;

  AddAndStore(const Plan& plan, Addend addend)
      : addend_offset(addend.data - plan.dst), dtype(addend.dtype) {}

  template <class W>
  __device__ W load_operand(const char* target) const {
    return load_global<W>(target + addend_offset);
  }

  template <class W>
  __device__ void store_result(char* target, W value, W addend_value) const {
    store_global(target, add_words(addend_value, value, dtype));
  }
};

// Calls visit() with AddAndStore if `addend` has data, and otherwise with Store.
template <class Visit>
auto visit_epilogue(const Plan& plan, Addend addend, const Visit& visit) {
  return addend.data ? visit(AddAndStore(plan, addend)) : visit(Store{});
}

}  // namespace torch_resize::cuda
