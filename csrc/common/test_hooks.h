// Test hooks that record which kernels a call ran, and disable kernels by name. Every tuned kernel
// has a correct fallback, so a test of values alone cannot detect whether the tuned one ran.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace torch_resize {

struct TestHooks {
  std::vector<std::string> disabled;  // The names of the kernels that try_kernel() skips.
  int64_t max_offset;                 // Lowers the offset limit of the 32-bit CUDA kernels.
  std::vector<std::string> log;       // The kernels that ran, and "map:" + each kind of map.
};

// nullopt unless a test has installed hooks on this thread.
inline thread_local std::optional<TestHooks> test_hooks;

inline void log_path(const char* name) {
  if (test_hooks) test_hooks->log.emplace_back(name);
}

inline bool is_path_disabled(const char* name) {
  return test_hooks && std::count(test_hooks->disabled.begin(), test_hooks->disabled.end(), name);
}

// Calls attempt(), which returns whether its kernel handled the problem, unless `name` is disabled.
template <class Attempt>
bool try_kernel(const char* name, const Attempt& attempt) {
  if (is_path_disabled(name)) return false;
  const bool handled = attempt();
  if (handled) log_path(name);
  return handled;
}

}  // namespace torch_resize
