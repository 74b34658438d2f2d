// A connection's life, and how events and frames move through it.

#include "connection.hpp"

#include <algorithm>

#include "stream.hpp"

namespace seine::http2::detail {
namespace {

/// A read of many short frames leaves no more room than this behind.
constexpr std::size_t max_kept_events = 512;

}  // namespace

Connection::~Connection() = default;

void Connection::on_added(Context& ctx) {
  ctx_ = &ctx;
  const Channel channel = ctx.channel();
  const ChannelOptions options = channel.options();
  flushes_itself_ = options.auto_flush;
  // A stream's channel would not keep more of its input.
  settings_.stream_window =
      std::min(settings_.stream_window, std::max(options.max_pending_bytes / 2, std::size_t{1}));
  session_.emplace(settings_, ctx.loop(), [this]() -> WireStream& { return make_stream(); });
  if (channel.is_active()) on_active();
}

void Connection::on_active() {
  if (state_ != State::inactive) return;
  state_ = State::running;
  // Windows and PINGs need input at all times. The streams still start with the option.
  ctx_->channel().set_auto_read(true);
  start_timer();
  advance();
}

void Connection::on_read(Bytes data) {
  if (state_ != State::running || ctx_->is_closing()) return;
  ++reads_;
  session_->receive(std::move(data));
  advance();
}

void Connection::advance() {
  advance_again_ = true;
  if (state_ != State::running || std::exchange(is_advancing_, true)) return;
  std::vector<Event>& events = session_->events();
  const auto goes_on = [this] { return state_ == State::running && !session_->fault(); };
  try {
    while (goes_on() && (advance_again_ || !events.empty())) {
      // NOLINTNEXTLINE(modernize-loop-convert): it may grow meanwhile
      for (std::size_t i = 0; i < events.size() && goes_on(); ++i) dispatch(std::move(events[i]));
      events.clear();
      advance_again_ = false;
      write_frames(/*even_if_full=*/false);
    }
  } catch (...) {
    fail({ErrorCode::internal_error, Error::from_current_exception()});
  }
  if (events.capacity() > max_kept_events) events = std::vector<Event>();
  is_advancing_ = false;
  if (session_->fault()) return fail(*session_->fault());
  if (is_ending_) close_if_due();
}

void Connection::dispatch(Event event) {
  if (event.stream) {
    auto& stream = static_cast<Stream&>(*event.stream);
    const auto* closed = event.what.get_if<Closed>();
    return closed ? release(stream, closed->code) : stream.take(event.what);
  }
  if (auto* going_away = event.what.get_if<GoingAway>()) {
    is_ending_ = true;
    if (going_away->error) note_error(*going_away->error);
  } else if (event.what.is<SettingsCame>()) {
    for (const std::shared_ptr<Stream>& stream : streams_) {
      if (std::exchange(stream->awaits_window, false)) resume_in_next_round(*stream);
    }
  }
  on_event(event.what);
}

void Connection::write_frames(bool even_if_full) {
  bool has_more = true;
  while (has_more && state_ == State::running && (even_if_full || ctx_->is_writable())) {
    try {
      has_more = session_->frame_output();
    } catch (const std::bad_alloc&) {
      // The output may end inside a frame, so not even a GOAWAY can follow.
      return give_up(Error::from_current_exception());
    }
    write_output();
  }
  if (has_more || next_round_.empty() || session_->connection_window() <= 0) return;
  for (const std::shared_ptr<Stream>& stream : next_round_) stream->begin_round();
  next_round_.clear();
}

void Connection::write_output() {
  bool has_written = false;
  for (Bytes piece = session_->take_output(); !piece.empty(); piece = session_->take_output()) {
    has_written = true;
    ctx_->write(std::move(piece));
  }
  if (std::vector<Completion> due = session_->take_completions(); !due.empty()) {
    has_written = true;
    ctx_->write(Bytes(), [due = std::move(due)](const Result<void>& outcome) mutable {
      for (Completion& done : due) done.finish(outcome);
    });
  }
  if (has_written && !flushes_itself_) ctx_->flush();
}

std::size_t Connection::quota() const noexcept {
  // With many streams, a round would take too long on a slow link.
  return std::size_t{streams_.size() > 8 ? 16U : 64U} << 10;
}

void Connection::resume_in_next_round(Stream& stream) {
  if (!std::exchange(stream.awaits_round, true)) next_round_.push_back(streams_[stream.place]);
}

Stream& Connection::adopt(std::shared_ptr<Stream> stream) {
  ++streams_so_far_;
  stream->place = streams_.size();
  return *streams_.emplace_back(std::move(stream));
}

void Connection::release(Stream& stream, ErrorCode code) {
  std::swap(streams_[stream.place], streams_.back());
  streams_[stream.place]->place = stream.place;
  const std::shared_ptr<Stream> last = std::move(streams_.back());
  streams_.pop_back();
  if (stream.awaits_round) std::erase(next_round_, last);
  stream.detach();
  on_released(last);
  stream.on_closed(code);
}

void Connection::note_error(const Error& error) {
  if (!first_error_) first_error_ = error;
}

void Connection::on_close(Completion done) {
  const bool may_get_window =
      state_ == State::running && !ctx_->is_closing() && !ctx_->is_input_broken();
  if (!may_get_window || (closes_.empty() && !has_unsent())) {
    return ctx_->close(std::move(done));
  }
  is_ending_ = true;
  closes_.push_back(std::move(done));
  const Duration timeout = ctx_->channel().options().close_timeout;
  if (closes_.size() > 1 || timeout <= Duration::zero()) return;
  close_timer_ = ctx_->timer([this, timeout] {
    give_up({Errc::close_timeout,
             with_option("streams still had output to send", "close_timeout", timeout)});
  });
  close_timer_.arm(timeout);
}

bool Connection::has_unsent() const noexcept {
  return std::ranges::any_of(streams_, [](const auto& stream) { return stream->has_unsent(); });
}

void Connection::close_if_due() {
  if (state_ != State::running || ctx_->is_closing()) return;
  if (closes_.empty()) {
    if (streams_.empty()) ctx_->close();
  } else if (!has_unsent()) {
    close_timer_.cancel();
    for (Completion& done : std::exchange(closes_, {})) ctx_->close(std::move(done));
  }
}

void Connection::on_finish_output() {
  if (state_ != State::running) return;
  write_frames(/*even_if_full=*/true);
  if (state_ != State::running) return;
  const bool has_failed = ctx_->has_failed();
  session_->announce(has_failed ? ErrorCode::internal_error : ErrorCode::no_error, {});
  state_ = State::over;
  write_output();
}

void Connection::fail(const Fault& fault) {
  if (std::exchange(state_, State::over) == State::over) return;
  const Error error = fault.error.with_context("HTTP/2");
  if (!ctx_->is_closing()) {
    // What went wrong inside is not for the peer to read.
    const bool tells_why = fault.code != ErrorCode::internal_error;
    session_->announce(fault.code, tells_why ? fault.error.message() : "");
    write_output();
  }
  end_streams(error);
  ctx_->fire_exception_caught(error);
  ctx_->close();
}

void Connection::give_up(const Error& error) {
  state_ = State::over;
  const Error named = error.with_context("HTTP/2");
  end_streams(named);
  for (Completion& done : std::exchange(closes_, {})) done.finish(failure(named));
  ctx_->break_output();
  ctx_->fire_exception_caught(named);
  ctx_->abort();
}

void Connection::on_closed(const Error& reason) {
  state_ = State::over;
  timer_.cancel();
  close_timer_.cancel();
  if (!session_) return;
  const Error error = first_error_.value_or(reason).with_context("HTTP/2");
  end_streams(error);
  for (Completion& done : session_->take_completions()) done.finish(failure(error));
  for (Completion& done : std::exchange(closes_, {})) {
    done.finish(reason == Errc::aborted ? Result<void>() : failure(error));
  }
}

void Connection::end_streams(const Error& reason) {
  next_round_.clear();
  const std::vector<std::shared_ptr<Stream>> ended = std::exchange(streams_, {});
  // First all, since the handlers of one may use another.
  for (const std::shared_ptr<Stream>& stream : ended) stream->detach();
  for (const std::shared_ptr<Stream>& stream : ended) on_released(stream);
  for (const std::shared_ptr<Stream>& stream : ended) stream->on_connection_lost(reason);
}

}  // namespace seine::http2::detail
