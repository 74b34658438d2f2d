#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "seine/handler/detail/idle_timer.hpp"

#pragma GCC visibility push(default)

namespace seine {

/// What has not happened: a read, a write, or either.
enum class IdleState : std::uint8_t {
  reader_idle,  ///< Nothing was read.
  writer_idle,  ///< No write has finished.
  all_idle,     ///< Neither.
};

/// User event from `IdleStateHandler`.
struct IdleEvent {
  /// Which period has passed.
  IdleState state;
  /// Whether it is the first of its state since the last activity.
  bool is_first;

  bool operator==(const IdleEvent&) const noexcept = default;
};

/// The options of an `IdleStateHandler`. A period of zero or less is off, and one under 1 ms counts
/// as 1 ms.
struct IdleStateOptions {
  /// The period without a read.
  Duration reader_idle = {};
  /// The period without a finished write.
  Duration writer_idle = {};
  /// The period without either.
  Duration all_idle = {};
  /// Leave out a repeat of `writer_idle` or `all_idle` if part of a write has gone out meanwhile.
  bool observe_output = false;
};

/// Fires an `IdleEvent` after each period in which the channel was idle. It never closes it, and
/// raises no error.
///
///     pipeline.add_last<IdleStateHandler>({.reader_idle = 60s});
///
/// A read counts at the end of its burst, and a write when it has finished; either only if it
/// passes this handler. The periods run from when it is on an active channel until that starts to
/// close. `reader_idle` and `all_idle` rest while reading is paused, or stopped for a slow peer,
/// and then start afresh. Loop-only. Its pipeline owns it.
class IdleStateHandler final : public detail::ReadWatcher<Types<Bytes, Message>> {
 public:
  using Options = IdleStateOptions;  ///< Its options.

  /// With no period set, it fires nothing.
  explicit IdleStateHandler(const IdleStateOptions& options);

  void write(Context& ctx, Bytes data, Completion&& done) override {
    watch(ctx, done);
    ctx.write(std::move(data), std::move(done));
  }

  void write(Context& ctx, Message message, Completion&& done) override {
    watch(ctx, done);
    ctx.write(std::move(message), std::move(done));
  }

 private:
  /// A period that writes end, with the state of the output when it last ran out.
  struct OutputPeriod {
    detail::IdleTimer timer;
    std::uint64_t bytes_sent = 0;
    std::size_t pending_bytes = 0;
  };

  void start(Context& ctx) override;
  void stop() noexcept override;
  void note_read(TimePoint now) noexcept override;
  void watch(Context& ctx, Completion& done);
  void report(Context& ctx, OutputPeriod& period, IdleEvent event) const;

  detail::IdleTimer reader_;
  OutputPeriod writer_;
  OutputPeriod all_;
  bool observe_output_;
};

}  // namespace seine

#pragma GCC visibility pop
