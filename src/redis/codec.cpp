#include "seine/redis/codec.hpp"

#include <optional>

#include "reader.hpp"
#include "scanner.hpp"
#include "writer.hpp"

namespace seine::redis {
namespace {

using detail::Scanner;

/// What `read` makes of the first message of `input`, once that is whole and right.
template <class Read>
auto take_message(Context& ctx, Scanner& scanner, Bytes& input, Read read)
    -> std::optional<decltype(read(input))> {
  if (!scanner.has_failed()) {
    try {
      const std::optional<std::size_t> size = scanner.scan(input.view());
      if (!size) return std::nullopt;
      return read(input.take(*size));
    } catch (...) {
      scanner.fail();
      ctx.fire_exception_caught(Error::from_current_exception());
    }
  }
  input.skip(input.size());
  return std::nullopt;
}

}  // namespace

// `max_size` bounds what is unread, and sooner than the base class would.
ServerCodec::ServerCodec(const Options& options)
    : Codec(SIZE_MAX), scanner_(std::make_unique<Scanner>(Scanner::Grammar::commands, options)) {}

ServerCodec::~ServerCodec() = default;

void ServerCodec::decode(Context& ctx, Bytes& input) {
  // What follows a QUIT must not run. The start of a command stays, for `decode_last` to report.
  if (ctx.is_closing()) {
    if (scanner_->is_fresh() || scanner_->has_failed()) input.skip(input.size());
    return;
  }
  const Options& options = scanner_->options();
  while (scanner_->is_fresh()) {
    Command command;
    const std::size_t size = detail::read_usual_command(input, options, command);
    if (size == 0) break;
    input.skip(size);
    emit(ctx, std::move(command));
    if (input.empty() || !may_go_on(ctx) || ctx.is_closing()) return;
  }
  std::optional<Command> command = take_message(ctx, *scanner_, input, [&](const Bytes& message) {
    return detail::read_command(message, options);
  });
  if (command && !command->words().empty()) emit(ctx, std::move(*command));
}

void ServerCodec::write(Context& ctx, Value&& value, Completion&& done) {
  detail::write_value(ctx, value, version_, std::move(done));
}

void ServerCodec::write(Context& ctx, Version version, Completion&& done) {
  version_ = version;
  ctx.complete(std::move(done));
}

ClientCodec::ClientCodec(const Options& options)
    : Codec(SIZE_MAX), scanner_(std::make_unique<Scanner>(Scanner::Grammar::values, options)) {}

ClientCodec::~ClientCodec() = default;

void ClientCodec::decode(Context& ctx, Bytes& input) {
  if (std::optional<Value> value = take_message(ctx, *scanner_, input, detail::read_value)) {
    emit(ctx, std::move(*value));
  }
}

void ClientCodec::write(Context& ctx, Command&& command, Completion&& done) {
  if (command.words().empty()) {
    // A server would not answer it, and each later reply would be taken for another's.
    return ctx.complete(std::move(done),
                        failure({Errc::invalid_argument, "a command has no name"}));
  }
  detail::write_command(ctx, command, std::move(done));
}

}  // namespace seine::redis
