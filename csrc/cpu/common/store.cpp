// The compiler vectorizes these loops for the instruction set of their caller.
#include "cpu/common/store.h"

#include "cpu/common/vec.h"

namespace torch_resize::cpu {
namespace {

constexpr int64_t kChunkPixels = 256;

// The order of the normalized values.
enum class Order : uint8_t { kPlanar, kInterleaved, kInterleavedReversed };

// In Order::kPlanar, channel c starts at dst + c * pitch.
template <int kChannels, Order kOrder, bool kHasFma, bool kIsInteger = true, class Source>
void normalize_pixels(float* __restrict dst, int64_t pitch, const Source* __restrict src,
                      int64_t count, const Store store, int64_t first_channel) {
  if constexpr (kIsInteger && std::is_same_v<Source, float>) {
    if (!store.scales_integers())
      return normalize_pixels<kChannels, kOrder, kHasFma, false>(dst, pitch, src, count, store,
                                                                 first_channel);
  }
#pragma GCC ivdep
  for (int64_t x = 0; x < count; ++x) {
#pragma GCC unroll 4
    for (int c = 0; c < kChannels; ++c) {
      const int index = kOrder == Order::kInterleavedReversed ? kChannels - 1 - c : c;
      float value = src[x * kChannels + c];
      if constexpr (kIsInteger && std::is_same_v<Source, float>)
        value = store.restore_constant(value);
      dst[kOrder == Order::kPlanar ? c * pitch + x : x * kChannels + index] =
          store.normalize<kHasFma, kIsInteger>(value, first_channel + c);
    }
  }
}

// Converts `count` values to T, and writes them `stride` elements apart.
template <class T>
void store_values(T* dst, int64_t stride, const float* values, int64_t count) {
  T converted[kChunkPixels * kMaxStoreChannels];
  T* __restrict const target = stride == 1 ? dst : converted;
  if constexpr (std::is_integral_v<T>) {
    for (int64_t k = 0; k < count; ++k) target[k] = round_and_saturate<T>(values[k]);
  } else {
    VectorLoops<T>().store_narrowed(target, values, count);
  }
  for (int64_t k = 0; stride != 1 && k < count; ++k) dst[k * stride] = converted[k];
}

void store_values(const Store& store, int64_t offset, int64_t stride, const float* values,
                  int64_t count) {
  const auto store_as = [&](auto zero) {
    store_values(reinterpret_cast<decltype(zero)*>(store.data) + offset, stride, values, count);
  };
  switch (store.dtype) {
    case DType::kInt8:
      return store_as(uint8_t{});
    case DType::kInt16:
      return store_as(int16_t{});
    case DType::kUint16:
      return store_as(uint16_t{});
    case DType::kHalf:
      return store_as(c10::Half{});
    case DType::kBFloat16:
      return store_as(c10::BFloat16{});
    default:
      return store_as(float{});
  }
}

template <int kChannels, Order kOrder, bool kHasFma, class Source>
void store_in_order(const Store& store, const PixelRun& pixels, const Source* src) {
  constexpr bool kIsPlanar = kOrder == Order::kPlanar;
  // The channel that the first normalized value belongs to.
  const int64_t channel =
      pixels.first_channel + (kOrder == Order::kInterleavedReversed ? kChannels - 1 : 0);
  const int64_t stride = kIsPlanar ? store.column_stride : 1;
  const bool is_direct = store.dtype == DType::kFloat && stride == 1;
  float buffer[kChunkPixels * kChannels];
  for (int64_t x = 0; x < pixels.pixel_count; x += kChunkPixels) {
    const int64_t count = std::min(kChunkPixels, pixels.pixel_count - x);
    const int64_t offset =
        pixels.pixel_offset + x * store.column_stride + channel * store.channel_stride;
    normalize_pixels<kChannels, kOrder, kHasFma>(
        is_direct ? reinterpret_cast<float*>(store.data) + offset : buffer,
        is_direct ? store.channel_stride : kChunkPixels, src + x * kChannels, count, store,
        pixels.first_channel);
    for (int c = 0; !is_direct && c < (kIsPlanar ? kChannels : 1); ++c) {
      store_values(store, offset + c * store.channel_stride, stride, buffer + c * kChunkPixels,
                   kIsPlanar ? count : count * kChannels);
    }
  }
}

template <bool kHasFma, int kChannels = kMaxStoreChannels, class Source>
void store_any_pixels(const Store& store, const PixelRun& pixels, const Source* src) {
  if constexpr (kChannels > 1) {
    if (pixels.channel_count < kChannels)
      return store_any_pixels<kHasFma, kChannels - 1>(store, pixels, src);
    if (store.column_stride == kChannels && store.channel_stride == 1)
      return store_in_order<kChannels, Order::kInterleaved, kHasFma>(store, pixels, src);
    if (store.column_stride == kChannels && store.channel_stride == -1)
      return store_in_order<kChannels, Order::kInterleavedReversed, kHasFma>(store, pixels, src);
  }
  store_in_order<kChannels, Order::kPlanar, kHasFma>(store, pixels, src);
}

#ifdef __x86_64__
template <class Source>
__attribute__((target("avx2,fma,f16c"), flatten)) void store_pixels_avx2(const Store& store,
                                                                         const PixelRun& pixels,
                                                                         const Source* src) {
  store_any_pixels</*kHasFma=*/true>(store, pixels, src);
}
#endif

}  // namespace

template <class Source>
void store_pixels(const Store& store, const PixelRun& pixels, const Source* src) {
#ifdef __x86_64__
  if (uses_avx2()) return store_pixels_avx2(store, pixels, src);
#endif
  store_any_pixels</*kHasFma=*/false>(store, pixels, src);
}

template void store_pixels(const Store&, const PixelRun&, const uint8_t*);
template void store_pixels(const Store&, const PixelRun&, const float*);

}  // namespace torch_resize::cpu
