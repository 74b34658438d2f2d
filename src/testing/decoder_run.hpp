#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "seine/testing/decoder_verifier.hpp"

namespace seine::detail {

/// One way to feed an input.
struct Feeding {
  /// The offsets at which a new read begins, rising.
  std::vector<std::size_t> cuts = {};
  /// Whether reading is paused for a moment after each message.
  bool pauses = false;
};

/// Something that came out of a decoder.
struct DecoderOutput {
  enum class Kind {
    message,
    /// Joined `Bytes` that an error ended, which may be none.
    interrupted_bytes,
    event,
    /// Its value is an `Error`.
    error,
  };

  Kind kind;
  Message value;
};

struct DecoderRun {
  std::vector<DecoderOutput> outputs;
  std::optional<Error> close_reason;
};

/// Feeds `input` to a new channel, and ends it.
DecoderRun run_decoder(const Initializer& initializer, std::string_view input,
                       const Feeding& feeding, const VerifyOptions& options);

}  // namespace seine::detail
