#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include <seine/testing/decoder_verifier.hpp>
#include <seine/testing/embedded_channel.hpp>

#include "support/probe.hpp"

namespace seine::test {

using Texts = std::vector<std::string>;
using Codes = std::vector<Errc>;

/// Adds an `H` that is made from `options`.
template <class H, class Options = typename H::Options>
Initializer only(const Options& options = {}) {
  return [options](Pipeline& p) { p.add_last<H>(options); };
}

/// Throws if the verifier finds a difference.
template <class... T>
Decoded verified(const Initializer& decoder, std::string_view input,
                 const VerifyOptions& options = {.take_errors = true}) {
  Result<Decoded> decoded = verify_decoder<T...>(decoder, input, options);
  if (!decoded) decoded.error().raise();
  return std::move(*decoded);
}

/// An input, and what it gives at any split when errors are taken.
struct Sample {
  std::string input;
  Texts frames;
  Codes errors = {};
};

inline void expect_samples(const Initializer& decoder, const std::vector<Sample>& samples) {
  for (const auto& [input, frames, errors] : samples) {
    SCOPED_TRACE(::testing::PrintToString(input));
    const Decoded decoded = verified(decoder, input);
    EXPECT_EQ(decoded.texts(), frames);
    EXPECT_THAT(decoded.errors, ::testing::ElementsAreArray(errors));
  }
}

/// The error that `input` raises without waiting for more.
inline Error error_at_once(const Initializer& decoder, std::string_view input) {
  EmbeddedChannel channel(decoder);
  return error_of([&] { channel.write_inbound(bytes_of(input)); });
}

}  // namespace seine::test
