#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "seine/base/log.hpp"
#include "seine/channel/context.hpp"

namespace seine {

/// The options of a `LoggingHandler`.
struct LoggingOptions {
  /// The level of all its lines.
  LogLevel level = LogLevel::info;
  /// How many bytes of each message to show in hex. Zero logs the sizes alone.
  std::size_t max_dump_bytes = 256;
};

/// Logs each event and operation that passes it, and passes it on unchanged.
///
///     pipeline.add_first<LoggingHandler>(Named{"wire"}, LoggingOptions{.level = LogLevel::debug});
///
/// Lines start with its name, if it has one, and the channel's addresses. They are not
/// rate-limited. While the log leaves out its level, it formats nothing. It raises no error of its
/// own. Loop-only. Its pipeline owns it.
class LoggingHandler final : public DuplexHandler<Types<Bytes, Message>> {
 public:
  using Emits = Types<>;           ///< No message of its own.
  using Options = LoggingOptions;  ///< Its options.

  /// By default, it logs at `LogLevel::info`.
  explicit LoggingHandler(const LoggingOptions& options = {}) noexcept : options_(options) {}

  void channel_read(Context& ctx, Bytes data) override {
    if (is_on()) note_bytes(ctx, "channel_read", data);
    ctx.fire_channel_read(std::move(data));
  }

  void write(Context& ctx, Bytes data, Completion&& done) override {
    if (is_on()) note_bytes(ctx, "write", data);
    ctx.write(std::move(data), std::move(done));
  }

  void channel_read(Context& ctx, Message message) override;
  void write(Context& ctx, Message message, Completion&& done) override;

  void channel_registered(Context& ctx) override;
  void channel_active(Context& ctx) override;
  void channel_read_complete(Context& ctx) override;
  void channel_reading_resumed(Context& ctx) override;
  void channel_writability_changed(Context& ctx) override;
  void user_event_triggered(Context& ctx, Message event) override;
  void exception_caught(Context& ctx, const Error& error) override;
  void channel_inactive(Context& ctx) override;
  void channel_unregistered(Context& ctx) override;

  void bind(Context& ctx, const Address& local, Completion&& done) override;
  void connect(Context& ctx, const Address& remote, Completion&& done) override;
  void read(Context& ctx) override;
  void flush(Context& ctx) override;
  void shutdown_output(Context& ctx, Completion&& done) override;
  void close(Context& ctx, Completion&& done) override;

 private:
  [[nodiscard]] bool is_on() const noexcept { return is_logged(options_.level); }
  void note(Context& ctx, std::string_view what, std::string_view detail = {}) const;
  void note_bytes(Context& ctx, std::string_view what, const Bytes& data) const;

  LoggingOptions options_;
};

}  // namespace seine
