// Dispatches a plain eager resize from its Python arguments directly to the op, since parsing them
// in Python can take longer than the kernel. The Python function's body does not run for such a
// call.
#pragma once

#include <c10/util/SmallVector.h>
#include <torch/csrc/utils/pybind.h>

#include <map>
#include <memory>
#include <mutex>

namespace torch_resize {

// The C++ fast path of a Python function with the signature (input, size, *options, **keywords).
class FastPath {
 public:
  // parse(rank, size, options, keywords) returns the ParsedOptions of _core/options.py, or None if
  // the call is unsupported. It reads only the length of `size`, and its results are cached.
  // With `is_interpolate`, the function has the dtype rules of F.interpolate, and no keyword `out`.
  FastPath(pybind11::function parse, bool is_interpolate)
      : parse_(std::move(parse)), is_interpolate_(is_interpolate) {}

  // Returns the result if the call has a plain tensor, a valid size and immutable options that
  // parse() accepts. Otherwise, and always under a torch function mode or torch.jit.trace, it
  // returns None to fall back to Python.
  pybind11::object try_resize(const pybind11::tuple& arguments, const pybind11::dict& keywords);

 private:
  struct Call;
  struct ParsedOptions;

  std::shared_ptr<const ParsedOptions> find_parsed_options(const Call& call);

  pybind11::function parse_;
  bool is_interpolate_;
  // Guards `cache_` in free-threaded Python. No Python code may run while it is locked, including
  // destructors: the locking thread could then wait for the GIL or the garbage collector, which
  // waits for other threads.
  std::mutex cache_mutex_;
  // Keyed by Call::make_key(), which holds the addresses of the options. Each entry owns references
  // to those objects, so the addresses remain valid.
  std::map<c10::SmallVector<intptr_t, 16>, std::shared_ptr<const ParsedOptions>> cache_;
};

}  // namespace torch_resize
