// Builds messages from bytes.

#pragma once

#include <cstddef>

#include "seine/redis/codec.hpp"

namespace seine::redis::detail {

/// `message` is one that a `Scanner` has passed.
Value read_value(const Bytes& message);

/// The same. An empty line or array gives no words. The words of an inline command are checked only
/// here, so it throws as a `Scanner` does.
Command read_command(const Bytes& message, const CodecOptions& options);

/// Reads the usual command in one pass: an array that is whole and within the limits. Gives its
/// size, or zero for anything else, which is then for the `Scanner` to judge.
std::size_t read_usual_command(const Bytes& input, const CodecOptions& options, Command& command);

}  // namespace seine::redis::detail
