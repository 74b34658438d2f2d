#include "seine/channel/channel.hpp"

#include "channel/channel_core.hpp"

namespace seine {
namespace {

using detail::ChannelCore;

template <class Call>
void run_on_loop(ChannelCore& channel, Call call) {
  channel.run_in_order([call](ChannelCore& core, bool on_loop) {
    if (on_loop) call(core);
  });
}

/// Whether an operation may run while a handler is inside `write`. One that has the handlers write
/// a mark of the end may not, since that could land between the parts of a message.
enum class DuringAWrite { runs, waits };

/// A future for an operation that takes a completion. Once the loop has terminated, the channel is
/// closed, and the outcome is `when_closed`.
template <DuringAWrite during_a_write = DuringAWrite::runs, class Operation>
Future<void> start(ChannelCore& channel, Result<void> when_closed, Operation operation) {
  Promise<void> promise(channel.event_loop());
  Future<void> future = promise.future();
  auto call = [operation = std::move(operation), when_closed = std::move(when_closed),
               done = Completion(std::move(promise))](ChannelCore& core, bool on_loop) mutable {
    try {
      if (on_loop) return operation(core, std::move(done));
      done.finish(when_closed);
    } catch (...) {
      done.finish(failure(Error::from_current_exception()));
    }
  };
  const bool waits =
      during_a_write == DuringAWrite::waits && channel.loop().in_loop() && channel.write_depth > 0;
  waits ? channel.run_as_task(std::move(call)) : channel.run_in_order(std::move(call));
  return future;
}

ChannelCore& loop_only(ChannelCore& core, const char* call) {
  core.loop().require_in_loop(call);
  return core;
}

ChannelOptions current_options(const ChannelCore& core) {
  ChannelOptions options = core.options();
  options.auto_read = core.auto_read();
  return options;
}

}  // namespace

ChannelCore& Channel::core() const noexcept { return static_cast<ChannelCore&>(*state_); }

const EventLoop& Channel::loop() const noexcept { return core().event_loop(); }

std::optional<Channel> Channel::parent() const {
  ChannelCore* parent = core().parent();
  return parent ? std::optional(detail::wrap<Channel>(*parent)) : std::nullopt;
}

Address Channel::local_address() const noexcept { return core().local_address(); }

Address Channel::remote_address() const noexcept { return core().remote_address(); }

bool Channel::is_open() const noexcept { return core().is_open(); }

bool Channel::is_active() const noexcept { return core().was_active() && is_open(); }

Future<void> Channel::close_future() const { return core().close_future(); }

std::optional<Error> Channel::close_reason() const { return core().close_reason(); }

void Channel::write_ref(detail::MessageRef message, Completion& done) const {
  ChannelCore& channel = core();
  if (!channel.can_run_inline()) return channel.post_write(message, done);
  if (message.type == detail::message_type<Bytes>) {
    return channel.pipeline().write(std::move(*static_cast<Bytes*>(message.value)),
                                    std::move(done));
  }
  channel.pipeline().pass_write(message, done);
}

void Channel::flush() const {
  // What the handlers hold would overtake the message that is being written. Later calls need not
  // queue behind this one.
  if (core().loop().in_loop() && core().write_depth > 0) {
    core().loop().post_or_throw([self = *this] { self.flush(); });
    return;
  }
  run_on_loop(core(), [](ChannelCore& channel) { channel.pipeline().flush(); });
}

void Channel::read() const {
  run_on_loop(core(), [](ChannelCore& channel) { channel.pipeline().read(); });
}

void Channel::set_auto_read(bool on) const {
  run_on_loop(core(), [on](ChannelCore& channel) { channel.set_auto_read(on); });
}

bool Channel::auto_read() const noexcept { return core().auto_read(); }

ReadPause Channel::pause_reading() const { return core().pause_reading(); }

Future<void> Channel::close() const {
  return start<DuringAWrite::waits>(core(), {}, [](ChannelCore& channel, Completion&& done) {
    channel.pipeline().close(std::move(done));
  });
}

Future<void> Channel::abort() const {
  return start(core(), {}, [](ChannelCore& channel, Completion&& done) {
    channel.pipeline().abort(std::move(done));
  });
}

Future<void> Channel::shutdown_output() const {
  return start<DuringAWrite::waits>(core(), failure(Errc::closed_channel),
                                    [](ChannelCore& channel, Completion&& done) {
                                      channel.pipeline().shutdown_output(std::move(done));
                                    });
}

Future<void> Channel::drain(Duration timeout) const {
  return start<DuringAWrite::waits>(core(), {}, [timeout](ChannelCore& channel, Completion&& done) {
    channel.drain(timeout, std::move(done));
  });
}

Future<void> Channel::edit_pipeline(Callback<void(Pipeline&)> edit) const {
  return start(core(), failure(Errc::closed_channel),
               [edit = std::move(edit)](ChannelCore& channel, Completion&& done) mutable {
                 if (channel.is_torn_down()) Error(Errc::closed_channel).raise();
                 const detail::RunningCallback running(detail::Role::task, edit);
                 edit(channel.pipeline());
                 done.finish();
               });
}

Future<void> Channel::configure(Callback<void(ChannelOptions&)> change) const {
  return start(core(), failure(Errc::closed_channel),
               [change = std::move(change)](ChannelCore& channel, Completion&& done) mutable {
                 if (!channel.is_open()) Error(Errc::closed_channel).raise();
                 ChannelOptions options = current_options(channel);
                 const detail::RunningCallback running(detail::Role::task, change);
                 change(options);
                 done.finish(channel.configure(options));
               });
}

Future<Descriptor> Channel::duplicate_socket() const {
  Promise<Descriptor> promise(loop());
  Future<Descriptor> future = promise.future();
  core().run_in_order([promise = std::move(promise)](ChannelCore& channel,
                                                     bool /*on_loop*/) mutable {
    promise.try_set(channel.is_open() ? channel.duplicate_socket() : failure(Errc::closed_channel));
  });
  return future;
}

Pipeline& Channel::pipeline() const { return loop_only(core(), "Channel::pipeline").pipeline(); }

ChannelOptions Channel::options() const {
  ChannelOptions options = current_options(loop_only(core(), "Channel::options"));
  options.stop_reading_above = core().stop_reading_mark();
  return options;
}

std::size_t Channel::pending_bytes() const {
  return loop_only(core(), "Channel::pending_bytes").pending_bytes();
}

std::uint64_t Channel::bytes_sent() const {
  return loop_only(core(), "Channel::bytes_sent").bytes_sent();
}

std::uint64_t Channel::output_progress() const {
  return loop_only(core(), "Channel::output_progress").output_progress();
}

std::optional<TimePoint> Channel::reading_since() const {
  return loop_only(core(), "Channel::reading_since").reading_since();
}

Result<PeerCredentials> Channel::peer_credentials() const {
  return loop_only(core(), "Channel::peer_credentials").peer_credentials();
}

void* Channel::find_attribute(const void* key) const {
  return loop_only(core(), "Channel::attribute").find_attribute(key);
}

void Channel::store_attribute(const void* key, std::shared_ptr<void> value) const {
  loop_only(core(), "Channel::set_attribute").store_attribute(key, std::move(value));
}

}  // namespace seine
