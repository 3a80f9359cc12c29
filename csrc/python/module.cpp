// The Python module torch_resize._C.
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

#include <array>
#include <variant>

#include "common/test_hooks.h"
#include "cpu/common/api.h"
#include "cpu/resample/axis_band.h"
#include "index/analysis.h"
#include "index/direct_map.h"
#include "index/fit.h"
#include "ops/common/checks.h"
#include "ops/fused/ops.h"
#include "ops/gather/axis_maps.h"
#include "ops/labels/ops.h"
#include "ops/linear/ops.h"
#include "plan/store.h"
#include "python/dispatcher_override.h"
#include "python/fast_path.h"

namespace torch_resize {
namespace {

namespace py = pybind11;

// A vector instead of IntArrayRef, whose conversion from Python checks whether each entry is a
// tensor.
using Integers = std::vector<int64_t>;

// Maps a leading argument of type T to the type that pybind11 converts from Python.
template <class T>
struct FromPython {
  using Type = const T&;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): pybind11 keeps the value alive.
  static Type convert_argument(Type value) { return value; }
};

template <>
struct FromPython<at::TensorList> {
  using Type = const std::vector<Tensor>&;
  static at::TensorList convert_argument(Type tensors) { return tensors; }
};

template <>
struct FromPython<const OptionalScalar&> {
  using Number = std::variant<bool, int64_t, uint64_t, double, c10::complex<double>>;
  using Type = const std::optional<Number>&;
  static OptionalScalar convert_argument(Type number) {
    const auto to_scalar = [](auto value) { return OptionalScalar(value); };
    return number ? std::visit(to_scalar, *number) : std::nullopt;
  }
};

// Binds an op so that it enters the dispatcher like torch.ops.torch_resize.*, with half the call
// overhead. It takes plain integers only, so symbolic sizes must go through torch.ops.
template <class Self, class Result, class... Leading>
void bind_op(py::module_& module, Op<Self, Result, Leading...> /*op*/) {
  module.def(Self::kName, [](typename FromPython<Leading>::Type... leading, int64_t algorithm,
                             const Integers& dims, const Integers& size, const Integers& rules,
                             const OptionalTensor& scale, const OptionalTensor& offset) {
    HANDLE_TH_ERRORS
    const py::gil_scoped_release gil_release;
    return Self::call_op({algorithm, dims, c10::fromIntArrayRefSlow(size),
                          c10::fromIntArrayRefSlow(rules), scale, offset},
                         FromPython<Leading>::convert_argument(leading)...);
    END_HANDLE_TH_ERRORS_PYBIND
  });
}

void bind_ops(py::module_& module) {
  py::list table;
  for_each_op([&](auto op) {
    using Base = typename decltype(op)::Base;
    bind_op(module, op);
    table.append(
        py::make_tuple(op.kName, op.kRole, Base::kName, Base::kTransposed, Base::kUsesFilters));
  });
  module.attr("ops") = table;
  for_each_fused_op([&](auto op) { bind_op(module, op); });
  bind_op(module, ResampleLabels{});
}

void bind_enums(py::module_& module) {
  using Names = std::vector<std::string>;
#define TR_NAME(name) #name,
  module.attr("spec_kinds") = Names{TR_SPEC_KINDS(TR_NAME)};
  module.attr("roundings") = Names{TR_ROUNDINGS(TR_NAME)};
  module.attr("pad_modes") = Names{TR_PAD_MODES(TR_NAME)};
  module.attr("onnx_coordinates") = Names{TR_ONNX_COORDINATES(TR_NAME)};
  module.attr("algorithms") = Names{TR_ALGORITHMS(TR_NAME)};
  module.attr("kernels") = Names{TR_KERNELS(TR_NAME)};
  std::vector<double> radii(static_cast<size_t>(Kernel::kCount));
  for (size_t k = 0; k < radii.size(); ++k) radii[k] = get_radius(static_cast<Kernel>(k));
  module.attr("kernel_radii") = radii;
  module.attr("edges") = Names{TR_EDGES(TR_NAME)};
  module.attr("fixed_point_modes") = Names{TR_FIXED_POINT_MODES(TR_NAME)};
#undef TR_NAME
#define TR_DESCRIBE(name, ...) py::make_tuple(#name, __VA_ARGS__),
  module.attr("conventions") = std::vector<py::tuple>{TR_CONVENTIONS(TR_DESCRIBE)};
#undef TR_DESCRIBE
}

// Binds analyze_map(map) as a function of (spec, n, m), for the integrations.
template <class Analyze>
void bind_analysis(py::module_& module, const char* name, const Analyze& analyze_map) {
  module.def(name,
             [analyze_map](const std::array<int64_t, kSpecFields>& spec, int64_t n, int64_t m) {
               HANDLE_TH_ERRORS
               check_length(n, "n", c10::SymInt(n));
               check_length(m, "m", c10::SymInt(m));
               return analyze_map(decode_index_map_cached(bit_cast<IndexMapSpec>(spec), n, m));
               END_HANDLE_TH_ERRORS_PYBIND
             });
}

void bind_analyses(py::module_& module) {
  bind_analysis(module, "get_repeat_factor", [](const IndexMap& map) {
    return get_repeat_factor(map, /*max_scan=*/kMaxLength);
  });
  bind_analysis(module, "fit_affine_terms", [](const IndexMap& map) -> std::optional<Integers> {
    const std::optional<AffineTerms> terms = fit_affine(map);
    if (!terms) return std::nullopt;
    return Integers{terms->slope, terms->intercept, terms->denominator};
  });
  bind_analysis(module, "compute_source_indices", [](const IndexMap& map) {
    std::vector<int32_t> table(map.out_size);
    write_source_table(map, table.data());
    return table;
  });
}

// Returns the (start, length) of the rows and of the columns.
auto fit_image(ImageFitter::Lengths image, ImageFitter::Lengths size, std::string_view fit,
               int64_t short_side, std::string_view crop_rounding) {
  for (const int64_t length : {image[0], image[1], size[0], size[1]})
    check_length(length, "size", c10::SymInt(length));
  return bit_cast<std::array<ImageFitter::Lengths, 2>>(
      ImageFitter(size, fit, short_side, crop_rounding).fit_image(image));
}

// Returns the taps and weights of every index of the result, for each axis. `lengths` has the (n,
// m) of each axis.
auto compute_filter_taps(const Integers& rules,
                         const std::vector<std::pair<int64_t, int64_t>>& lengths, bool transposed) {
  TORCH_CHECK_VALUE(rules.size() == lengths.size() * kFilterSpecFields,
                    "rules must have one spec for each axis");
  std::vector<Filter> filters;
  for (const auto& [n, m] : lengths) {
    check_length(n, "n", c10::SymInt(n));
    check_length(m, "m", c10::SymInt(m));
    FilterSpec spec{};
    std::memcpy(&spec, &rules[filters.size() * kFilterSpecFields], sizeof(spec));
    filters.push_back(decode_filter(spec, n, m));
  }
  resolve_opencv_area(filters.data(), static_cast<int>(filters.size()));
  std::vector<std::pair<std::vector<Integers>, std::vector<std::vector<double>>>> bands;
  for (const Filter& filter : filters) {
    const Band band{Weights(filter), transposed};
    cpu::TapTable<double> table;
    cpu::AxisBand(filter, transposed, 0).tabulate_taps(table);
    auto& [taps, weights] = bands.emplace_back(band.dst_size(), band.dst_size());
    for (int32_t index = 0; index < band.dst_size(); ++index) {
      for (const cpu::Tap<double>& tap : table[index]) {
        taps[index].push_back(tap.offset);
        weights[index].push_back(tap.weight);
      }
    }
  }
  return bands;
}

void bind_test_hooks(py::module_& module) {
  module.def("start_test_hooks", [](std::vector<std::string> disabled, int64_t max_offset) {
    test_hooks = TestHooks{std::move(disabled), max_offset, {}};
  });
  module.def("stop_test_hooks",
             [] { return std::exchange(test_hooks, std::nullopt).value_or(TestHooks{}).log; });
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module, py::mod_gil_not_used()) {
  bind_ops(module);
  bind_enums(module);
  bind_analyses(module);
  module.def("compute_filter_taps", torch::wrap_pybind_function(compute_filter_taps));
  module.def("fit_image", torch::wrap_pybind_function(fit_image));
  module.attr("max_store_channels") = kMaxStoreChannels;
  bind_test_hooks(module);
  bind_dispatcher_override(module);
  py::class_<FastPath>(module, "FastPath")
      .def(py::init<py::function, bool>())
      .def("resize", &FastPath::try_resize);
  module.def("uses_avx2", cpu::uses_avx2);
  module.def("count_threads", cpu::count_threads);
}

}  // namespace torch_resize
