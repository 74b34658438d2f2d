#include "seine/coro/stream.hpp"

#include "base/report.hpp"
#include "channel/channel_core.hpp"
#include "seine/channel/events.hpp"

namespace seine::detail {
namespace {

using StreamEnd = ChannelCore::StreamEnd;

StreamEnd kind_of(const Error& end) noexcept {
  if (end == Errc::end_of_stream) return StreamEnd::clean;
  return end == Errc::draining ? StreamEnd::draining : StreamEnd::broken;
}

Errc error_for(StreamEnd end) noexcept {
  if (end == StreamEnd::clean) return Errc::end_of_stream;
  return end == StreamEnd::draining ? Errc::draining : Errc::closed_channel;
}

Error closed_because(const char* reason) noexcept {
  return explained(Errc::closed_channel, [reason] { return reason; });
}

}  // namespace

void refuse_empty_stream() {
  Error(Errc::illegal_state, "the stream is empty; was it moved from?").raise();
}

StreamCore::StreamCore(Pipeline& pipeline, const StreamOptions& options)
    : channel_(pipeline.channel()), state_(core_of(channel_)), options_(options) {
  if (options.max_queued_messages == 0) {
    Error(Errc::invalid_option, "option max_queued_messages must be at least 1").raise();
  }
  if (options.max_queued_bytes == 0) {
    Error(Errc::invalid_option, "option max_queued_bytes must be at least 1").raise();
  }
}

StreamCore::~StreamCore() = default;

void StreamCore::dispose() noexcept { delete this; }

// Life cycle.

void StreamCore::on_added(Context& ctx) {
  ctx_ = &ctx;
  hold_ = ctx.hold_open();
  channel_.set_auto_read(true);
  if (const StreamEnd end = core_of(channel_).stream_end; end != StreamEnd::none)
    end_ = error_for(end);
}

void StreamCore::serve_with(Strand& task) {
  task_ = &task;
  // Behind an upgrade, `channel_active` has come and gone.
  if (channel_.is_active()) task.wake();
}

void StreamCore::on_active(Context& ctx) {
  // Now, so that the first message finds it waiting.
  if (task_ && !task_->has_started()) {
    task_->wake();
    if (!running_strand) {
      task_->StrandLink::unlink();
      task_->run();
    }
  }
  ctx.fire_channel_active();
}

void StreamCore::on_removed() {
  ctx_ = nullptr;
  if (channel_.is_open() && !failure_) {
    failure_ = closed_because("the stream is detached from its channel");
  }
  end_input(channel_.is_open() ? *failure_ : close_reason());
  wake_all(writers_);
  if (!task_) return;
  // Nothing has started it, and now nothing will.
  if (!task_->has_started() && task_->is_parked()) return task_->destroy(*end_);
  if (options_.cancel_on_close && !channel_.is_open()) task_->cancel();
}

void StreamCore::let_go() noexcept {
  if (!channel_.loop().is_terminated()) check_thread("Stream::~Stream");
  discard_input();
  end_ = closed_because("the stream has been destroyed");
  if (reader_) {
    kept_for_reader_ = StreamRef(*this);
    reader_->wake();
  }
  end_output(*end_);
  OpenHold hold = std::move(hold_);
  if (!ctx_ || !channel_.is_open()) return;
  // What was written so far must not pass for the whole.
  if (std::uncaught_exceptions() > 0) ctx_->break_output();
  // In a task, so that a session that is failing gets to fail the channel first.
  core_of(channel_).loop().post([channel = channel_, hold = std::move(hold)] {
    core_of(channel).run_in_order([](ChannelCore& core, bool /*on_loop*/) {
      if (!core.closing) core.pipeline().close();
    });
  });
}

void StreamCore::detach() {
  check_thread("Stream::detach");
  if (ctx_) ctx_->pipeline().remove(*ctx_);
  hold_ = {};
  pause_.reset();
}

Error StreamCore::close_reason() const {
  return channel_.close_reason().value_or(Errc::closed_channel);
}

// Input.

void StreamCore::note_queued(std::size_t bytes) {
  ++queued_;
  queued_bytes_ += bytes;
  if (!pause_ &&
      (queued_ >= options_.max_queued_messages || queued_bytes_ >= options_.max_queued_bytes)) {
    pause_ = channel_.pause_reading();
  }
  // A handler has kept `channel_active` to itself.
  if (task_ && !task_->has_started()) task_->wake();
  if (reader_) reader_->wake();
}

void StreamCore::note_taken(std::size_t bytes) noexcept {
  --queued_;
  queued_bytes_ -= bytes;
  if (queued_ <= options_.max_queued_messages / 2 &&
      queued_bytes_ <= options_.max_queued_bytes / 2) {
    pause_.reset();
  }
}

Error StreamCore::take_error() {
  if (notice_) return *std::exchange(notice_, {});
  end_told_ = end_->code();
  return *end_;
}

bool StreamCore::was_told_of_orderly_end(const Error& error) const noexcept {
  return error.code() == end_told_ && (error == Errc::end_of_stream || error == Errc::draining);
}

void StreamCore::refuse_second_reader() {
  Error(Errc::illegal_state, "Stream::read: another task is already reading this stream").raise();
}

void StreamCore::end_input(const Error& reason) noexcept {
  if (!end_) end_ = reason;
  if (reader_) reader_->wake();
}

void StreamCore::discard_input() noexcept {
  drop_messages();
  queued_ = queued_bytes_ = 0;
  pause_.reset();
}

void StreamCore::on_event(Context& ctx, Message event) {
  const bool is_drain = event.is<Draining>();
  std::optional<Error> end;
  if (event.is<InputShutdown>()) {
    end = ctx.is_input_broken() ? Errc::closed_channel : Errc::end_of_stream;
  } else if (const auto* ended = event.get_if<MessagesEnded>()) {
    end = ended->outcome ? Errc::end_of_stream : ended->outcome.error();
  } else if (event.is<OutputShutdown>()) {
    end_output(closed_because("the channel's output is shut down"));
  } else if (event.is<InputBoundary>() && queued_ > 0) {
    enforce_boundary(ctx);
  }
  if (!take_event(event)) ctx.fire_user_event_triggered(std::move(event));
  // Unless a handler has kept the event, as for a request that is under way.
  if (is_drain && core_of(channel_).closes_when_released()) end = Errc::draining;
  if (!end) return;
  end_input(*end);
  if (StreamEnd& kept = core_of(channel_).stream_end; kept == StreamEnd::none) kept = kind_of(*end);
}

void StreamCore::enforce_boundary(Context& ctx) {
  const Error error(Errc::malformed_input, "the peer did not wait for the switch of protocols");
  discard_input();
  end_ = error;
  on_error(ctx, error);
}

void StreamCore::on_error(Context& ctx, const Error& raised) {
  // A protocol raises this for an end that comes too soon, as in place of a response. To a reader,
  // it would say that all is well.
  const Error error =
      raised == Errc::end_of_stream ? Error(Errc::truncated_stream, raised.message()) : raised;
  const bool was_closing = ctx.is_closing();
  ctx.fire_exception_caught(raised);
  if (ctx.is_closing()) {
    end_output(error);
    // A write that is refused during a close says nothing of the input, which may still be coming.
    if (!was_closing || error != Errc::closed_channel) end_input(error);
  } else if (!end_ && channel_.remote_address() != Address()) {
    // Not on a UDP channel for any peer, where one peer's fault would end the loop for all.
    notice_ = error;
    if (reader_) reader_->wake();
  }
}

// Output.

void StreamCore::end_output(const Error& reason) noexcept {
  if (!failure_) failure_ = reason;
  wake_all(writers_);
}

void StreamCore::on_writability(Context& ctx) {
  if (ctx.is_writable()) {
    ++openings_;
    wake_all(writers_);
  }
  ctx.fire_channel_writability_changed();
}

bool WriteAwaiter::must_wait() const noexcept {
  // The write may have been the last that its channel takes, as for an HTTP/2 response.
  return was_written_ && core_.writer() && !core_.channel_.is_writable() &&
         !core_of(core_.channel_).has_output_ended() && !running_strand->is_cancelled();
}

void WriteAwaiter::await_suspend(std::coroutine_handle<> /*self*/) noexcept {
  kept_ = StreamRef(core_);
  if (!must_wait()) return running_strand->yield();
  waited_since_ = core_.openings_;
  running_strand->park_in(core_.writers_);
  // Nothing else would ever make it writable again.
  if (!core_of(core_.channel_).options().auto_flush) core_.ctx_->flush();
}

Result<void> WriteAwaiter::outcome() const {
  if (core_.failure_) return failure(*core_.failure_);
  const bool has_waited_in_vain = waited_since_ == core_.openings_;
  const Error reason = core_.close_reason();
  const bool is_orderly = reason == Errc::closed_channel || reason == Errc::end_of_stream;
  if (!is_orderly) return failure(reason);
  if (!was_written_) return failure(Errc::closed_channel);
  if (running_strand->is_cancelled()) return running_strand->interruption();
  if (has_waited_in_vain) return failure(Errc::closed_channel);
  return {};
}

}  // namespace seine::detail
