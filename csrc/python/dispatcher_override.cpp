#include "python/dispatcher_override.h"

#include <c10/core/impl/PythonDispatcherTLS.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/csrc/Exceptions.h>

#include <atomic>
#include <list>
#include <map>
#include <unordered_map>

#include "python/aten_ops.h"
#include "python/enabled_groups.h"

namespace torch_resize {
namespace {

namespace py = pybind11;
using c10::DispatchKey;
using c10::DispatchKeySet;

struct CallCounts {
  std::atomic<int64_t> handled_count{0};
  std::atomic<int64_t> fallback_count{0};
};

struct Override {
  const AtenOp* op;
  GroupMask group;
  CallCounts* calls;
};

// Only `calls` changes after the kernels are registered.
struct State {
  py::function find_specs;    // Called with the fields of an Interpolation.
  py::function can_override;  // Called with the op's name and the input tensor.
  // The counts for each AtenOp::group, since process start.
  std::map<std::string, CallCounts> calls;
  std::unordered_map<c10::OperatorHandle, Override> overrides;
  std::list<torch::Library> libraries;
};

// Returns the global State. It is never destroyed, since its Python objects must not be released
// after the interpreter has finalized.
State& get_state() {
  static auto* const instance = new State;
  return *instance;
}

// Python defines the specs. A thread acquires the GIL only if `options` is not in its cache.
std::vector<c10::SymInt> find_specs(const Interpolation& options) {
  constexpr size_t kCapacity = 256;
  using Key = std::tuple<const char*, int64_t, bool, bool, std::vector<double>>;
  thread_local std::map<Key, std::vector<c10::SymInt>> cache;
  const auto is_finite = [](double scale) { return std::isfinite(scale); };
  if (!std::all_of(options.scales.begin(), options.scales.end(), is_finite)) return {};
  const Key key{options.mode, options.axes, options.antialias, options.align_corners,
                options.scales};
  if (const auto found = cache.find(key); found != cache.end()) return found->second;

  const py::gil_scoped_acquire gil;
  const auto fields = std::apply(get_state().find_specs, key).cast<std::vector<int64_t>>();
  if (cache.size() >= kCapacity) cache.clear();
  return cache[key] = {fields.begin(), fields.end()};
}

// Returns whether a fake or proxy mode is active. The tensors do not indicate it: under vmap, a
// tracer's tensors are indistinguishable from plain ones.
bool has_tracer() {
  using Key = c10::impl::TorchDispatchModeKey;
  return c10::impl::TorchDispatchModeTLS::get_mode(Key::FAKE) ||
         c10::impl::TorchDispatchModeTLS::get_mode(Key::PROXY);
}

bool can_override(const AtenOp& op, const Tensor& input) {
  if (!has_kernels(input) || TORCH_GUARD_OR_FALSE(input.sym_numel().sym_eq(0))) return false;
  if (!input.key_set().has(DispatchKey::Python) && !has_tracer()) return true;
  const py::gil_scoped_acquire gil;
  return get_state().can_override(op.name.name, input).cast<bool>();
}

// Replaces the op's arguments on `stack` with its results, or returns false to fall back.
bool try_run_op(const AtenOp& op, torch::jit::Stack& stack, size_t argument_count) {
  const c10::ArrayRef<c10::IValue> arguments = torch::jit::last(stack, argument_count);
  const auto replace_arguments = [&](auto&... results) {
    torch::jit::drop(stack, argument_count);
    torch::jit::push(stack, std::move(results)...);
    return true;
  };
  if (op.run_pair) {
    auto results = op.run_pair(arguments);
    return results && replace_arguments(results->first, results->second);
  }
  Tensor result = op.run(op, arguments, find_specs);
  return result.defined() && replace_arguments(result);
}

// The kernel of every op under kKey. It has no functor object, so a thread that reads the
// dispatcher's entry while it is being registered cannot pair this function with another kernel's
// functor.
template <DispatchKey kKey>
void run_override(const c10::OperatorHandle& handle, DispatchKeySet keys,
                  torch::jit::Stack* stack) {
  const auto [op, group, calls] = get_state().overrides.at(handle);
  const size_t argument_count = handle.schema().arguments().size();
  const c10::ArrayRef<c10::IValue> arguments = torch::jit::last(*stack, argument_count);
  if (is_override_candidate(*op, arguments) && (get_enabled_groups() & group) != 0) {
    const bool is_handled =
        can_override(*op, arguments[0].toTensor()) && try_run_op(*op, *stack, argument_count);
    if (!has_tracer()) ++(is_handled ? calls->handled_count : calls->fallback_count);
    if (is_handled) return;
  }
  // Fall back to PyTorch. Under the autograd and vmap keys that means its composite kernel,
  // which AutogradOther still has because enable() does not register there.
  const DispatchKeySet fallback_keys = kKey == DispatchKey::BackendSelect
                                           ? keys & DispatchKeySet(DispatchKeySet::FULL_AFTER, kKey)
                                           : DispatchKeySet(DispatchKey::AutogradOther);
  // Tracers have Python versions of PyTorch's kernels, which preserve symbolic sizes. The vmap key
  // has no Python kernels.
  const bool in_python = c10::impl::PythonDispatcherTLS::get_state() != nullptr &&
                         kKey != DispatchKey::FuncTorchBatched;
  handle.redispatchBoxed(
      in_python ? fallback_keys.add(DispatchKey::PythonDispatcher) : fallback_keys, stack);
}

template <DispatchKey... kKeys>
void register_override(const AtenOp& op) {
  (get_state()
       .libraries.emplace_back(torch::Library::IMPL, "aten", kKeys, __FILE__, __LINE__)
       .impl(c10::toString(op.name).c_str(),
             torch::CppFunction::makeFromBoxedFunction<run_override<kKeys>>()),
   ...);
}

// Registers the override for every op on the first call, and returns the ops' names. `group_masks`
// has the GroupMask of each group. The kernels are never removed: the dispatcher has no lock for
// readers, so another thread could be about to call one.
std::vector<std::pair<std::string, std::string>> register_overrides(
    const std::map<std::string, GroupMask>& group_masks, py::function find_specs,
    py::function can_override) {
  if (!get_state().overrides.empty()) return {};
  get_state().find_specs = std::move(find_specs);
  get_state().can_override = std::move(can_override);
  for (const AtenOp& op : get_aten_ops()) {
    if (const auto handle = c10::Dispatcher::singleton().findSchema(op.name))
      get_state().overrides[*handle] = {&op, group_masks.at(op.group),
                                        &get_state().calls[op.group]};
  }
  std::vector<std::pair<std::string, std::string>> names;
  for (const auto& [handle, entry] : get_state().overrides) {
    names.emplace_back(entry.op->name.name, entry.op->name.overload_name);
    // PyTorch has no kernel of its own under any of these keys, so none is replaced. Inference mode
    // skips the autograd keys, and the vmap key precedes them. A kernel under CPU or CUDA would
    // prevent exporters from decomposing the op.
    register_override<DispatchKey::BackendSelect>(*entry.op);
    if (entry.op->is_composite) {
      register_override<DispatchKey::AutogradCPU, DispatchKey::AutogradCUDA,
                        DispatchKey::FuncTorchBatched>(*entry.op);
    }
  }
  return names;
}

// Returns the number of handled calls and of fallback calls for each group.
py::dict count_calls() {
  py::dict counts;
  for (const AtenOp& op : get_aten_ops()) {
    const CallCounts& calls = get_state().calls[op.group];
    counts[op.group] = py::make_tuple(calls.handled_count.load(), calls.fallback_count.load());
  }
  return counts;
}

}  // namespace

void bind_dispatcher_override(py::module_& module) {
  module.def("register_overrides", register_overrides);
  module.def("get_enabled_groups", get_enabled_groups);
  module.def("set_enabled_groups", set_enabled_groups);
  module.def("set_groups_of_current_node", set_groups_of_current_node);
  module.def("count_calls", count_calls);
  module.def("has_tracer", has_tracer);
}

}  // namespace torch_resize
