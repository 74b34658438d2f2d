#pragma once

#include "stress/arena.hpp"

namespace seine::test::stress {

/// A side joins the shared connections once it has sent a greeting, which names its books. So a
/// connection on which both only answer stays private and quiet, as a pool needs.
enum class Role { greets, answers };

/// Adds the framing, and a handler that checks each record and each event.
void add_handlers(Pipeline& pipeline, Arena& arena, Role role);

/// Adds a handler that passes everything on and starts work of its own, or removes the one that is
/// there.
void toggle_visitor(Pipeline& pipeline, Arena& arena, bool at_head);

}  // namespace seine::test::stress
