#include "python/fast_path.h"

#include <ATen/PythonTorchFunctionTLS.h>
#include <ATen/autocast_mode.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/Size.h>
#include <torch/csrc/autograd/python_variable.h>

#include <algorithm>

#include "common/test_hooks.h"
#include "index/affine.h"
#include "ops/fixed_point/images.h"
#include "python/aten_ops.h"

namespace torch_resize {
namespace {

namespace py = pybind11;

constexpr size_t kCapacity = 256;

// Call::count is the number of entries in `size` if that is a sequence, and otherwise kNoSize or
// kScalar.
constexpr int64_t kNoSize = -1;
constexpr int64_t kScalar = -2;

// Appends `value` if it is an int in [1, kMaxLength], and returns whether it did.
bool append_length(c10::SymDimVector& lengths, PyObject* value) {
  int overflow = 0;
  const int64_t length =
      PyLong_CheckExact(value) ? PyLong_AsLongLongAndOverflow(value, &overflow) : 0;
  if (length < 1 || length > kMaxLength) return false;
  lengths.emplace_back(length);
  return true;
}

// Appends the entries of `size` to `lengths` and returns Call::count, or nullopt if append_length()
// returns false.
std::optional<int64_t> read_size(PyObject* size, c10::SymDimVector& lengths) {
  if (size == Py_None) return kNoSize;
  if (!PyTuple_CheckExact(size) && !THPSize_Check(size)) {
    return append_length(lengths, size) ? std::optional(kScalar) : std::nullopt;
  }
  const Py_ssize_t count = PySequence_Fast_GET_SIZE(size);
  for (Py_ssize_t k = 0; k < count; ++k) {
    if (!append_length(lengths, PySequence_Fast_GET_ITEM(size, k))) return std::nullopt;
  }
  return count;
}

bool is_constant(py::handle option) {
  PyObject* const object = option.ptr();
  if (PyTuple_CheckExact(object)) return std::all_of(option.begin(), option.end(), is_constant);
  return object == Py_None || PyLong_Check(object) || PyFloat_CheckExact(object) ||
         PyUnicode_CheckExact(object);
}

// Returns whether a torch function mode or torch.jit.trace is active. Both require the Python
// function to run.
bool is_tracing() {
  return at::impl::torch_function_mode_enabled() ||
         c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Tracer);
}

// Returns whether every function with a fast path passes `tensor` to the op unchanged.
bool is_plain_tensor(const Tensor& tensor) {
  return has_kernels(tensor) && !tensor.key_set().has_any(c10::functorch_transforms_ks) &&
         tensor.is_contiguous_or_false(tensor.suggest_memory_format());
}

// Returns whether a weighted mode passes `tensor` to the op unchanged. interpolate() applies
// autocast in those modes, and supports no integer tensors except uint8 images.
bool supports_filter_fast_path(const Tensor& tensor, const OpArgs& args) {
  if (tensor.sym_numel() == 0) return false;
  if (!is_floating_or_complex(tensor))
    return args.dims.size() == 2 && ImageBatch::supports_call(args, tensor);
  return tensor.element_size() > 2 || !at::autocast::is_autocast_enabled(tensor.device().type());
}

}  // namespace

// The Python arguments of a call, excluding the input tensor.
struct FastPath::Call {
  int64_t rank;
  py::handle size = Py_None;
  py::handle out = Py_None;
  py::object size_copy;  // Owns `size` if the argument is a list, which another thread may modify.
  c10::SmallVector<py::handle, 8> options;
  c10::SmallVector<std::pair<py::handle, py::handle>, 8> keywords;
  c10::SymDimVector lengths;
  std::optional<int64_t> count;

  Call(int64_t input_rank, const py::tuple& arguments, const py::dict& keyword_arguments)
      : rank(input_rank) {
    if (arguments.size() > 1) size = PyTuple_GET_ITEM(arguments.ptr(), 1);
    for (size_t k = 2; k < arguments.size(); ++k)
      options.push_back(PyTuple_GET_ITEM(arguments.ptr(), k));
    for (const auto& [name, value] : keyword_arguments) {
      if (arguments.size() == 1 && PyUnicode_CompareWithASCIIString(name.ptr(), "size") == 0) {
        size = value;
      } else if (PyUnicode_CompareWithASCIIString(name.ptr(), "out") == 0) {
        out = value;
      } else {
        keywords.emplace_back(name, value);
      }
    }
    if (PyList_CheckExact(size.ptr())) size = size_copy = py::tuple(size.cast<py::object>());
    count = read_size(size.ptr(), lengths);
  }

  c10::SmallVector<intptr_t, 16> make_key() const {
    c10::SmallVector<intptr_t, 16> key_fields{rank, count.value_or(0),
                                              static_cast<intptr_t>(options.size())};
    const auto append_address = [&](py::handle object) {
      key_fields.push_back(reinterpret_cast<intptr_t>(object.ptr()));
    };
    for (const py::handle option : options) append_address(option);
    for (const auto& [name, value] : keywords) append_address(name), append_address(value);
    return key_fields;
  }
};

struct FastPath::ParsedOptions {
  py::list options;
  py::dict keywords;
  bool is_unsupported = true;
  int64_t algorithm = 0;
  std::vector<int64_t> dims;
  std::vector<c10::SymInt> rules;
  bool filters = false;

  // If no size is given, these map each input length to its output length.
  std::vector<py::function> size_functions;
};

std::shared_ptr<const FastPath::ParsedOptions> FastPath::find_parsed_options(const Call& call) {
  const auto key = call.make_key();
  {
    const std::scoped_lock lock(cache_mutex_);
    if (const auto found = cache_.find(key); found != cache_.end()) return found->second;
  }

  const auto is_constant_keyword = [](const auto& keyword) { return is_constant(keyword.second); };
  if (!std::all_of(call.options.begin(), call.options.end(), is_constant) ||
      !std::all_of(call.keywords.begin(), call.keywords.end(), is_constant_keyword)) {
    return nullptr;
  }
  const auto parsed = std::make_shared<ParsedOptions>();
  for (const py::handle option : call.options) parsed->options.append(option);
  for (const auto& [name, value] : call.keywords) parsed->keywords[name] = value;
  const py::object parse_result = parse_(call.rank, call.size, parsed->options, parsed->keywords);
  if (!parse_result.is_none()) {
    const auto fields = parse_result.cast<py::tuple>();
    parsed->is_unsupported = false;
    parsed->algorithm = fields[0].cast<int64_t>();
    parsed->dims = fields[1].cast<std::vector<int64_t>>();
    for (const py::handle field : fields[2]) parsed->rules.emplace_back(field.cast<int64_t>());
    parsed->size_functions = fields[3].cast<std::vector<py::function>>();
    parsed->filters = fields[4].cast<bool>();
  }
  decltype(cache_) evicted;  // Destroyed after the mutex is unlocked.
  const std::scoped_lock lock(cache_mutex_);
  if (cache_.size() >= kCapacity) evicted.swap(cache_);
  return cache_.try_emplace(key, parsed).first->second;
}

py::object FastPath::try_resize(const py::tuple& arguments, const py::dict& keywords) {
  HANDLE_TH_ERRORS
  PyObject* const first = arguments.empty() ? Py_None : PyTuple_GET_ITEM(arguments.ptr(), 0);
  if (!THPVariable_CheckExact(first) || is_tracing()) return py::none();
  if (is_interpolate_ && !keywords.empty() && keywords.contains("out")) return py::none();
  const Tensor& input = THPVariable_Unpack(first);
  if (!is_plain_tensor(input)) return py::none();
  Call call(input.dim(), arguments, keywords);
  const bool has_out = !call.out.is_none();
  if (has_out &&
      !(THPVariable_CheckExact(call.out.ptr()) && has_kernels(THPVariable_Unpack(call.out.ptr()))))
    return py::none();
  const std::shared_ptr<const ParsedOptions> parsed =
      call.count ? find_parsed_options(call) : nullptr;
  if (!parsed || parsed->is_unsupported) return py::none();

  c10::SymDimVector& lengths = call.lengths;
  if (call.count == kScalar) lengths.resize(parsed->dims.size(), c10::SymInt(lengths[0]));
  for (size_t k = 0; k < parsed->size_functions.size(); ++k) {
    const std::optional<int64_t> n = input.sym_size(parsed->dims[k]).maybe_as_int();
    if (!n || !append_length(lengths, parsed->size_functions[k](*n).ptr())) return py::none();
  }
  if (lengths.size() != parsed->dims.size()) return py::none();

  const OpArgs args{parsed->algorithm, parsed->dims, lengths, parsed->rules, {}, {}};
  if (is_interpolate_ && parsed->filters && !supports_filter_fast_path(input, args))
    return py::none();

  log_path("fast_path");
  if (has_out) {
    const Tensor& out = THPVariable_Unpack(call.out.ptr());
    {
      const py::gil_scoped_release gil_release;
      parsed->filters ? ResampleInto::call_op(args, input, out, std::nullopt)
                      : GatherInto::call_op(args, input, out);
    }
    return py::reinterpret_borrow<py::object>(call.out);
  }
  Tensor result;
  {
    const py::gil_scoped_release gil_release;
    result = parsed->filters ? Resample::call_op(args, input, std::nullopt)
                             : Gather::call_op(args, input, std::nullopt);
  }
  return py::cast(std::move(result));
  END_HANDLE_TH_ERRORS_PYBIND
}

}  // namespace torch_resize
