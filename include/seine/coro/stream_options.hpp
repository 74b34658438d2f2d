#pragma once

#include <cstddef>

namespace seine {

/// The options of a `Stream`.
struct StreamOptions {
  /// The channel is paused while this many messages wait to be read. It resumes at half of this
  /// limit and of the next.
  std::size_t max_queued_messages = 128;
  /// The same for their bytes. A message's bytes are its `size()`, if it has one.
  std::size_t max_queued_bytes = std::size_t{256} << 10;
  /// For `serve`: cancel the task when its channel has closed. Otherwise it learns of that from its
  /// next read or write.
  bool cancel_on_close = false;
};

}  // namespace seine
