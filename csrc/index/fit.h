// Where an image lies in the result of preprocess().
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace torch_resize {

// The outputs [start, start + length) that an axis is resized to. They may exceed the result.
struct FittedAxis {
  int64_t start;
  int64_t length;
};

// All lengths are (height, width), and lie in [1, kMaxLength].
class ImageFitter {
 public:
  using Lengths = std::array<int64_t, 2>;

  // RELEASED: exported programs store these arguments. `fit` is "stretch", "crop" or "letterbox".
  // `short_side` is 0 if it is not given. `crop_rounding` is "round_to_even" or "floor". Throws
  // std::invalid_argument for other values.
  ImageFitter(Lengths size, std::string_view fit, int64_t short_side,
              std::string_view crop_rounding);

  // Throws std::invalid_argument if a resized length exceeds kMaxLength.
  std::array<FittedAxis, 2> fit_image(Lengths image) const;

 private:
  enum class Fit : uint8_t { kStretch, kCrop, kLetterbox };

  Lengths compute_resized_lengths(Lengths image) const;

  Lengths size_;
  Fit fit_;
  int64_t short_side_;
  bool rounds_to_even_;
};

}  // namespace torch_resize
