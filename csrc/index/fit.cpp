#include "index/fit.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "index/affine.h"

namespace torch_resize {

ImageFitter::ImageFitter(Lengths size, std::string_view fit, int64_t short_side,
                         std::string_view crop_rounding)
    : size_(size),
      fit_(fit == "crop"        ? Fit::kCrop
           : fit == "letterbox" ? Fit::kLetterbox
                                : Fit::kStretch),
      short_side_(short_side),
      rounds_to_even_(crop_rounding == "round_to_even") {
  if (fit_ == Fit::kStretch && fit != "stretch")
    throw std::invalid_argument("fit must be one of stretch, crop, letterbox; got " +
                                std::string(fit));
  if (!rounds_to_even_ && crop_rounding != "floor")
    throw std::invalid_argument("crop_rounding must be one of round_to_even, floor; got " +
                                std::string(crop_rounding));
  if (short_side < 0 || short_side > kMaxLength)
    throw std::invalid_argument("short_side must be in [1, 2^31 - 1], got " +
                                std::to_string(short_side));
}

ImageFitter::Lengths ImageFitter::compute_resized_lengths(Lengths image) const {
  const auto [height, width] = image;
  if (fit_ == Fit::kStretch) return size_;
  if (fit_ == Fit::kLetterbox) {
    // In float64, so that a tie rounds as it does in YOLO's letterbox.
    const auto get_ratio = [&](int a) {
      return static_cast<double>(size_[a]) / static_cast<double>(image[a]);
    };
    const double scale = std::min(get_ratio(0), get_ratio(1));
    const auto scale_length = [&](int64_t length) {
      return std::max<int64_t>(std::llrint(static_cast<double>(length) * scale), 1);
    };
    return {scale_length(height), scale_length(width)};
  }
  // One axis gets a given length, and the other is rounded down.
  const auto [min_height, min_width] = short_side_ > 0 ? Lengths{short_side_, short_side_} : size_;
  return {std::max(min_height, min_width * height / width),
          std::max(min_width, min_height * width / height)};
}

std::array<FittedAxis, 2> ImageFitter::fit_image(Lengths image) const {
  const Lengths resized = compute_resized_lengths(image);
  const auto center_axis = [&](int a) {
    if (resized[a] > kMaxLength) {
      throw std::invalid_argument("fit='crop' would resize an image of " +
                                  std::to_string(image[0]) + " x " + std::to_string(image[1]) +
                                  " pixels to a length of " + std::to_string(resized[a]) +
                                  ", which exceeds 2^31 - 1");
    }
    const int64_t excess = resized[a] - size_[a];
    // torchvision rounds only a positive excess to even, and otherwise toward zero.
    const int64_t first = rounds_to_even_ ? excess / 2 + (excess % 4 == 3) : excess >> 1;
    return FittedAxis{-first, resized[a]};
  };
  return {center_axis(0), center_axis(1)};
}

}  // namespace torch_resize
