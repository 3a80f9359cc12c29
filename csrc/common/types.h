// The kernels' element types and fill values, which have no PyTorch dependency.
#pragma once

#include <cstdint>

namespace torch_resize {

// The width in bytes of the widest load or store of any kernel.
constexpr int kMaxWordBytes = 16;

// The element types that kernels accumulate. Integer sums wrap around, so signed and unsigned types
// share a DType. A weighted sum saturates instead: there kInt8 means uint8, and kInt16 differs from
// kUint16. A complex element is treated as two real elements.
enum class DType : uint8_t {
  kInt8,
  kInt16,
  kUint16,
  kInt32,
  kInt64,
  kHalf,
  kBFloat16,
  kFloat,
  kDouble
};

// The value that a gather writes to an output without a source: the bytes of one element, repeated.
struct alignas(kMaxWordBytes) Fill {
  unsigned char bytes[kMaxWordBytes];
};

}  // namespace torch_resize
