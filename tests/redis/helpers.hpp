#pragma once

#include <ostream>
#include <string>

#include <seine/redis.hpp>

#include "codec/verified.hpp"
#include "support/backend_test.hpp"

namespace seine::redis {

/// What a `ServerCodec` sends for `value`.
inline std::string wire_of(const Value& value, Version version = Version::resp3) {
  EmbeddedChannel channel(test::only<ServerCodec>());
  channel.write_outbound(version);
  channel.write_outbound(value);
  return std::string(channel.read_outbound_bytes().view());
}

/// What a `ClientCodec` sends for `command`.
inline std::string wire_of(const Command& command) {
  EmbeddedChannel channel(test::only<ClientCodec>());
  channel.write_outbound(command);
  return std::string(channel.read_outbound_bytes().view());
}

inline void PrintTo(const Value& value, std::ostream* out) { *out << quote(wire_of(value)); }
inline void PrintTo(const Command& command, std::ostream* out) { *out << quote(wire_of(command)); }

/// What `Codec` makes of `input` at any split, which must raise no error.
template <class Codec, class T>
std::vector<T> messages_of(std::string_view input, const CodecOptions& options = {}) {
  Decoded decoded = test::verified<T>(test::only<Codec>(options), input);
  for (const Error& error : decoded.errors) ADD_FAILURE() << error.message();
  std::vector<T> all;
  for (Message& message : decoded.messages) all.push_back(message.get<T>());
  return all;
}

/// Expects that `input` raises `code` without waiting for more, and that nothing after it is read.
template <class Codec, class T>
void expect_refusal(const std::string& input, Errc code, const std::string& cause,
                    const CodecOptions& options = {}) {
  SCOPED_TRACE(quote(input));
  const Initializer codec = test::only<Codec>(options);
  EXPECT_THAT(test::error_at_once(codec, input).message(), ::testing::HasSubstr(cause));
  const Decoded decoded = test::verified<T>(codec, input + "*1\r\n$0\r\n\r\n");
  EXPECT_THAT(decoded.errors, ::testing::ElementsAre(code));
  EXPECT_EQ(decoded.messages.size(), 0U);
}

}  // namespace seine::redis
