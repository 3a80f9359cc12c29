// The groups of ops that enable() has enabled, as a bit mask whose bits Python assigns.
//
// The mask is global to the process. But an activation checkpoint recomputes part of the forward
// pass during the backward pass, and must then run the same kernels, even if the mask has changed.
// So code that runs inside an autograd node uses the mask under which the node was created.
#pragma once

#include <cstdint>

namespace torch_resize {

using GroupMask = uint32_t;

// Returns the groups that are enabled for a call from this thread.
GroupMask get_enabled_groups();

// Sets the process-wide mask to `groups`. It is safe while other threads call the ops.
void set_enabled_groups(GroupMask groups);

// Sets the mask to `groups` for this thread inside the autograd node that it is running, if any.
void set_groups_of_current_node(GroupMask groups);

}  // namespace torch_resize
