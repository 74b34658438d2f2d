#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "seine/channel/pipeline.hpp"

namespace seine {

/// How `verify_decoder` feeds and compares.
struct VerifyOptions {
  /// For a handler that transforms a stream, such as a decompressor: `Bytes` that follow each other
  /// count as one message. Those just before an error need only agree as far as both runs got.
  bool join_bytes = false;
  /// Takes each error, so that how the decoder goes on is compared too. Otherwise the first error
  /// fails the channel and ends the run.
  bool take_errors = false;
  /// An input up to this size is split at every byte. A longer one is dripped for this many bytes
  /// at each end, and cut in two at a sample of places that shrinks to 16 as it grows.
  std::size_t exhaustive_size = 1024;
  /// How many runs cut the input at random places.
  std::size_t random_runs = 16;
  /// The seed that picks those places.
  std::uint64_t seed = 1;
};

/// What a decoder made of an input, each list in order. One thread at a time.
struct Decoded {
  /// What it has emitted.
  std::vector<Message> messages;
  /// The user events that it has fired.
  std::vector<Message> events;
  /// The errors that it has raised.
  std::vector<Error> errors;

  /// The contents of each message that is `Bytes`.
  [[nodiscard]] std::vector<std::string> texts() const;

  /// The same, joined.
  [[nodiscard]] std::string joined() const;
};

namespace detail {

/// Whether two messages are equal, or nothing if it does not know the type of the first.
using CompareMessages = std::optional<bool> (*)(const Message&, const Message&);

template <class T>
std::optional<bool> compare_as(const Message& left, const Message& right) {
  if (!left.is<T>()) return std::nullopt;
  return right.is<T>() && *left.get_if<T>() == *right.get_if<T>();
}

Result<Decoded> verify_decoder(const Initializer& initializer, std::string_view input,
                               const VerifyOptions& options,
                               std::span<const CompareMessages> comparers);

}  // namespace detail

/// Checks that what a decoder makes of `input` does not depend on how that arrives.
///
///     const auto lines = [](Pipeline& p) { p.add_last<LineDecoder>(); };
///     const Result<Decoded> decoded = verify_decoder(lines, "one\r\ntwo\n");
///     ASSERT_TRUE(decoded) << decoded.error().message();
///     EXPECT_EQ(decoded->texts(), (std::vector<std::string>{"one", "two"}));
///
/// Each run has a new `EmbeddedChannel`, feeds it and ends the input. The runs feed it whole, cut
/// in two at each place, byte by byte, and cut at random; some pause reading after each message.
/// All must give the same messages, user events and error codes in the same order, and close for
/// the same reason. The result is what the whole input gave, or `Errc::decoder_error` with the
/// split and the first difference.
///
/// `T` lists the types besides `Bytes` to compare with `==`. A message of another type gives
/// `Errc::invalid_argument`, and an event of another type is compared by its type alone. It throws
/// what `initializer` throws. Any thread that is not running a loop.
template <std::equality_comparable... T>
[[nodiscard]] Result<Decoded> verify_decoder(const Initializer& initializer, std::string_view input,
                                             const VerifyOptions& options = {}) {
  const std::array<detail::CompareMessages, sizeof...(T) + 1> comparers{&detail::compare_as<Bytes>,
                                                                        &detail::compare_as<T>...};
  return detail::verify_decoder(initializer, input, options, comparers);
}

}  // namespace seine
