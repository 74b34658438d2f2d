#pragma once

#include <cstddef>
#include <memory>

#include "seine/codec/decoder.hpp"
#include "seine/redis/command.hpp"
#include "seine/redis/value.hpp"

namespace seine::redis {

namespace detail {
class Scanner;
}

/// A version of the protocol. Write one to a `ServerCodec`, and the values after it follow it.
enum class Version {
  resp2 = 2,  ///< What a connection starts with.
  resp3 = 3,  ///< What a client asks for with `HELLO 3`.
};

/// The limits on one command or value that a codec reads. Passing one raises
/// `Errc::frame_too_long`, at the header that announces it where there is one.
struct CodecOptions {
  /// The most bytes in a bulk string, with all its parts if it is streamed.
  std::size_t max_bulk_length = std::size_t{16} << 20;
  /// The most bytes in an inline command, a simple string, an error, a real or a big number.
  std::size_t max_line_length = std::size_t{64} << 10;
  /// The most words in a command, or elements in a value at all depths, attributes included.
  std::size_t max_elements = std::size_t{1} << 20;
  /// How many aggregates may lie within each other, from 1 to 256.
  std::size_t max_depth = 32;
  /// The most bytes of it on the wire.
  std::size_t max_size = std::size_t{32} << 20;
};

/// A server's side: it reads `Command`s, as arrays or inline, and writes `Value`s.
///
///     struct Pong : InboundHandler<redis::Command&&> {
///       void channel_read(Context& ctx, redis::Command&&) override {
///         ctx.write(redis::Value::simple_string("PONG"));
///       }
///     };
///     pipeline.add_last<redis::ServerCodec>();
///     pipeline.add_last<Pong>();
///
/// It writes RESP2, where a type of RESP3 becomes the nearest that there is, until it is given a
/// `Version`. Each command has a name. Bad input raises `Errc::malformed_input`. After that, after
/// a limit, and once the channel is closing, it drops all input. Loop-only. Its pipeline owns it.
class ServerCodec final : public Codec<Value&&, Version> {
 public:
  using Emits = Types<Command>;  ///< Each command.
  using Options = CodecOptions;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ServerCodec(const Options& options = {});
  ~ServerCodec() override;

  void write(Context& ctx, Value&& value, Completion&& done) override;
  void write(Context& ctx, Version version, Completion&& done) override;

 private:
  void decode(Context& ctx, Bytes& input) override;

  std::unique_ptr<detail::Scanner> scanner_;
  Version version_ = Version::resp2;
};

/// A client's side: it writes `Command`s, and reads `Value`s of either version.
///
///     pipeline.add_last<redis::ClientCodec>();
///     pipeline.write(redis::Command{"GET", "colour"});
///
/// A streamed string or aggregate comes whole. A command without words fails with
/// `Errc::invalid_argument`. Bad input raises `Errc::malformed_input`. After that, and after a
/// limit, it drops all input. Loop-only. Its pipeline owns it.
class ClientCodec final : public Codec<Command&&> {
 public:
  using Emits = Types<Value>;    ///< Each reply or push.
  using Options = CodecOptions;  ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ClientCodec(const Options& options = {});
  ~ClientCodec() override;

  void write(Context& ctx, Command&& command, Completion&& done) override;

 private:
  void decode(Context& ctx, Bytes& input) override;

  std::unique_ptr<detail::Scanner> scanner_;
};

}  // namespace seine::redis
