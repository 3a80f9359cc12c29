// Accumulates the totals of the labels in one window, and selects the output's label.
#pragma once

#include <array>
#include <vector>

#include "cpu/labels/tuning.h"
#include "plan/label_problem.h"

namespace torch_resize::cpu {

struct LabelTotal {
  LabelKey key;
  double total;
};

// Returns the smallest key among the `entries` that tie for the maximum total.
template <class Entries>
LabelKey select_key(const Entries& entries, int64_t tap_count) {
  double max_total = -HUGE_VAL;
  for (const auto& entry : entries) max_total = std::max(max_total, entry.total);
  const double min_total = max_total - get_tie_tolerance(tap_count);
  LabelKey selected = UINT64_MAX;
  for (const auto& entry : entries) {
    // All bits are set for an entry below `min_total`. A branch here would be unpredictable.
    const LabelKey mask = -static_cast<LabelKey>(entry.total < min_total);
    selected = std::min(selected, entry.key | mask);
  }
  return selected;
}

// Like select_key(), for `taps` that hold their own weights and may repeat a key. It compares all
// pairs, which for few taps is faster than a LabelTotals.
template <size_t kCount>
LabelKey select_key_pairwise(const std::array<LabelTotal, kCount>& taps) {
  std::array<LabelTotal, kCount> entries = taps;
  for (size_t i = 0; i < kCount; ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (taps[i].key != taps[j].key) continue;
      entries[i].total += taps[j].total;
      entries[j].total += taps[i].total;
    }
  }
  return select_key(entries, kCount);
}

// A hash table from key to total, with linear probing. Unlike std::unordered_map it allocates
// nothing per entry, and it is cleared in a time that depends only on the entry count.
class LabelTotals {
 public:
  void add_weight(LabelKey key, double weight) {
    const size_t slot = find_slot(key);
    if (slots_[slot] != kEmpty) {
      entries_[slots_[slot]].total += weight;
      return;
    }
    slots_[slot] = entries_.size();
    entries_.emplace_back(key, weight, slot);
    if (entries_.size() * kMinSlotsPerLabel > slots_.size()) double_capacity();
  }

  // Returns select_key() of the entries, and removes them.
  LabelKey pop_selected_key(int64_t tap_count) {
    const LabelKey key = select_key(entries_, tap_count);
    for (const Entry& entry : entries_) slots_[entry.slot] = kEmpty;
    entries_.clear();
    return key;
  }

 private:
  static constexpr size_t kEmpty = SIZE_MAX;

  struct Entry : LabelTotal {
    Entry(LabelKey key, double total, size_t slot) : LabelTotal{key, total}, slot(slot) {}

    size_t slot;
  };

  // Returns the slot of `key`, or the empty slot at which to insert it.
  size_t find_slot(LabelKey key) const {
    size_t slot = hash_key(key) >> (64 - slot_bits_);
    while (slots_[slot] != kEmpty && entries_[slots_[slot]].key != key)
      slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  void double_capacity() {
    slots_.assign(size_t{1} << ++slot_bits_, kEmpty);
    for (size_t index = 0; index < entries_.size(); ++index) {
      entries_[index].slot = find_slot(entries_[index].key);
      slots_[entries_[index].slot] = index;
    }
  }

  int slot_bits_ = kLabelSlotBits;
  // Each slot holds an index into `entries_`, or kEmpty.
  std::vector<size_t> slots_ = std::vector<size_t>(size_t{1} << kLabelSlotBits, kEmpty);
  std::vector<Entry> entries_;
};

}  // namespace torch_resize::cpu
