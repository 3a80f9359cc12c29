#include "python/enabled_groups.h"

#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/function.h>

#include <atomic>
#include <deque>
#include <mutex>

namespace torch_resize {
namespace {

// Identifies an autograd node. Autograd assigns sequence numbers per thread.
struct NodeId {
  uint64_t thread_id;
  uint64_t sequence_number;
};

// The enabled groups of an autograd node. In `history`, they also apply to the later nodes of the
// same thread.
struct Record {
  NodeId node;
  GroupMask groups;
};

constexpr uint64_t kMaxRecords = 1 << 16;

std::atomic<GroupMask> process_groups{0};
std::mutex history_mutex;
std::deque<Record> history;  // The last kMaxRecords records, oldest first.
std::atomic<uint64_t> record_count{0};

thread_local std::optional<Record> current_node_override;

// Assigns `groups` to the nodes that this thread has created since its last call of this function.
// The node of a reentrant checkpoint is among them, since it precedes the ops that it will
// recompute.
void record_groups(GroupMask groups) {
  thread_local std::optional<GroupMask> recorded_groups;
  thread_local uint64_t record_index = 0;
  thread_local uint64_t next_sequence_number = 0;
  const uint64_t first = std::exchange(next_sequence_number, at::sequence_number::peek());
  // A thread appends its record again after kMaxRecords / 2 newer records, before other threads can
  // evict it from `history`.
  if (groups == recorded_groups && record_count - record_index < kMaxRecords / 2) return;
  const std::scoped_lock lock(history_mutex);
  if (history.size() == kMaxRecords) history.pop_front();
  history.push_back({{at::RecordFunction::currentThreadId(), first}, groups});
  recorded_groups = groups;
  record_index = record_count++;
}

// Returns the id of the autograd node that this thread is running, or nullopt. A leaf's node
// belongs to no forward pass, and has no sequence number.
std::optional<NodeId> get_current_node_id() {
  const auto node = torch::autograd::get_current_node();
  if (!node || node->sequence_nr() == UINT64_MAX) return std::nullopt;
  return NodeId{node->thread_id(), node->sequence_nr()};
}

GroupMask find_groups_of_node(NodeId node) {
  if (current_node_override && current_node_override->node.thread_id == node.thread_id &&
      current_node_override->node.sequence_number == node.sequence_number) {
    return current_node_override->groups;
  }
  const std::scoped_lock lock(history_mutex);
  const auto found = std::find_if(history.rbegin(), history.rend(), [&](const Record& record) {
    return record.node.thread_id == node.thread_id &&
           record.node.sequence_number <= node.sequence_number;
  });
  if (found != history.rend()) return found->groups;
  // A checkpoint recomputes in grad mode. Its ops have no record in `history`, so they ran before
  // any enable().
  if (!at::GradMode::is_enabled()) return process_groups;
  TORCH_CHECK(record_count <= kMaxRecords, "torch_resize: enable() changed its state more than ",
              kMaxRecords, " times between a forward pass and its backward pass");
  return 0;
}

}  // namespace

GroupMask get_enabled_groups() {
  const std::optional<NodeId> node = get_current_node_id();
  const GroupMask groups = node ? find_groups_of_node(*node) : process_groups.load();
  record_groups(groups);
  return groups;
}

void set_enabled_groups(GroupMask groups) {
  get_enabled_groups();  // Record the previous groups for the nodes created so far.
  process_groups = groups;
  record_groups(groups);
}

void set_groups_of_current_node(GroupMask groups) {
  if (const std::optional<NodeId> node = get_current_node_id())
    current_node_override = {*node, groups};
}

}  // namespace torch_resize
