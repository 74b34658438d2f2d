#include "writer.hpp"

#include <algorithm>
#include <utility>

#include "seine/base/text.hpp"
#include "seine/channel/file_region.hpp"

namespace seine::tls::detail {
namespace {

/// Seven records just fit a block of 128 KiB.
constexpr std::size_t slice_size = 7 * record_size;
constexpr std::size_t max_in_flight = std::size_t{128} << 10;
constexpr std::size_t max_direct_write = std::size_t{256} << 10;

/// What a held write counts besides its bytes. A file counts more, so that the channel's limits
/// also bound how many are kept open.
constexpr std::size_t entry_weight = 96;
constexpr std::size_t file_weight = 4096;

std::uint64_t length_of(const Message& message) {
  const auto* region = message.get_if<FileRegion>();
  return region ? region->length() : message.payload_size();
}

}  // namespace

Writer::Writer(Context& ctx, Engine& engine, Callback<void(const Error&)> on_failure)
    : ctx_(ctx),
      engine_(engine),
      sealer_(engine),
      on_failure_(std::move(on_failure)),
      next_turn_(ctx.timer([this] { pump(); })),
      stall_check_(ctx.timer([this] { check_stall(); })),
      end_deadline_(ctx.timer([this] {
        give_up({Errc::close_timeout, "close: writes were still unsent after " +
                                          describe(ctx_.channel().options().close_timeout) +
                                          "; see option close_timeout"});
      })) {}

void Writer::open() {
  state_ = State::open;
  if (!backlog_.empty()) hold_ = ctx_.hold_open();
}

void Writer::pass_on_in_the_clear() {
  // Writes that come meanwhile join the backlog, so that they overtake nothing.
  while (!backlog_.empty()) {
    Held oldest = std::move(backlog_.front());
    backlog_.pop_front();
    backlog_weight_ -= oldest.weight;
    report_held();
    ctx_.write(std::move(oldest.message), std::move(oldest.done));
  }
  state_ = State::stopped;
}

void Writer::pass_on_flush_and_endings() {
  if (std::exchange(flushed_, 0) > 0) ctx_.flush();
  pass_on_endings();
}

void Writer::on_input_ended() {
  winding_up_ = !ctx_.channel().options().allow_half_closure;
  if (winding_up_) flushed_ = backlog_.size();
  if (flushed_ > 0 || awaits_peer()) pump_soon();
  input_ended_ = true;
}

bool Writer::awaits_peer() const noexcept {
  return state_ == State::open && !input_ended_ && engine_.is_mid_message();
}

std::vector<Completion> Writer::stop(const Error& reason) {
  // As in the channel's own queue: an abort fails the writes, and lets a close succeed.
  const bool loses_writes = !backlog_.empty() || sealer_.weight() > 0;
  if (state_ != State::stopped && reason != Errc::aborted && loses_writes) failure_ = reason;
  state_ = State::stopped;
  std::vector<Completion> lost;
  if (sealer_.weight() > 0) lost.push_back(sealer_.discard());
  for (Held& write : std::exchange(backlog_, {})) lost.push_back(std::move(write.done));
  flushed_ = backlog_weight_ = backlog_length_ = 0;
  report_held();
  next_turn_.cancel();
  hold_.reset();
  review_peer(0);
  return lost;
}

Result<void> Writer::admit(std::size_t weight) {
  if (!can_send() || ending_) return failure(Errc::closed_channel);
  return ctx_.set_held_bytes(backlog_weight_ + sealer_.weight() + weight);
}

/// The figure only falls here, so that cannot fail. It also spares the next write a verdict of its
/// own from a cap that leaves the channel open, where a refused record would break the stream.
void Writer::report_held() { (void)ctx_.set_held_bytes(backlog_weight_ + sealer_.weight()); }

void Writer::write(Bytes data, Completion&& done) {
  if (state_ != State::open || !backlog_.empty() || data.size() > max_direct_write ||
      awaits_peer()) {
    return hold(std::move(data), std::move(done));
  }
  const Result<void> room = admit(data.size() + (done ? Sealer::completion_weight : 0));
  if (!room) return ctx_.complete(std::move(done), room);
  if (const Result<void> added = sealer_.add(std::move(data), std::move(done)); !added) {
    return on_failure_(added.error());
  }
  if (engine_.output_size() > 0) send(/*paced=*/false);
}

void Writer::hold(Message message, Completion&& done) {
  // Kept for a while, so it must not pin a larger block than it counts for.
  message.compact();
  const std::size_t weight =
      message.is<FileRegion>() ? file_weight : message.payload_size() + entry_weight;
  if (const Result<void> room = admit(weight); !room) return ctx_.complete(std::move(done), room);
  const Channel channel = ctx_.channel();
  if (backlog_.empty()) {
    stop_reading_above_ = channel.options().stop_reading_above.value_or(SIZE_MAX);
    if (state_ == State::open) hold_ = ctx_.hold_open();
  }
  backlog_weight_ += weight;
  backlog_length_ += length_of(message);
  backlog_.push_back({.message = std::move(message), .done = std::move(done), .weight = weight});
  if (winding_up_) {
    flushed_ = backlog_.size();
    pump_soon();
  }
  // Not only at the flush, or one read of small requests for large replies could overflow.
  if (backlog_weight_ > stop_reading_above_ && channel.options().auto_flush) {
    review_peer(backlog_weight_);
  }
}

/// Passes the ciphertext on. The backlog's is `paced`: more follows when the kernel has taken it.
void Writer::send(bool paced) {
  Bytes records = engine_.take_output();
  Completion done = sealer_.take_completion();
  report_held();
  if (records.empty() && !done) return;
  if (paced) {
    in_flight_ += records.size();
    done.tap([this, size = records.size()](const Result<void>& outcome) {
      in_flight_ -= size;
      if (backlog_.empty() || ctx_.is_closing()) return;
      if (!outcome) return on_failure_(outcome.error());
      pump_soon();
    });
  }
  ctx_.write(std::move(records), std::move(done));
}

void Writer::send_protocol_output() {
  Bytes records = engine_.take_output();
  if (!records.empty() && can_send()) ctx_.write_and_flush(std::move(records));
}

void Writer::flush() {
  flushed_ = backlog_.size();
  if (state_ == State::open && !ctx_.is_closing()) return pump();
  ctx_.flush();
}

void Writer::pump_soon() {
  if (!next_turn_.is_armed()) next_turn_.arm({});
}

void Writer::pump() {
  if (state_ != State::open || ctx_.is_closing()) return;
  if (pumping_) return pump_soon();
  if (awaits_peer()) {
    review_peer(0);
    return ctx_.flush();
  }
  pumping_ = true;
  Result<void> outcome;
  // At most two slices, so that the loop's other channels get their turn.
  for (int slices = 0;
       slices < 2 && outcome && flushed_ > 0 && in_flight_ < max_in_flight && !ctx_.is_closing();
       ++slices) {
    outcome = seal_from_backlog(slice_size);
    if (outcome) send(/*paced=*/true);
  }
  if (outcome && state_ == State::open && !ctx_.is_closing()) {
    outcome = sealer_.seal();
    if (outcome) send(/*paced=*/false);
  }
  pumping_ = false;
  if (!outcome) return on_failure_(outcome.error());
  if (hold_) {
    review_peer(flushed_ > 0 ? std::max<std::uint64_t>(backlog_length_, backlog_weight_) : 0);
    if (backlog_.empty()) hold_.reset();
  }
  ctx_.flush();
  if (backlog_.empty()) pass_on_endings();
}

/// Seals up to `limit` bytes of the flushed writes. It calls nothing on the context.
Result<void> Writer::seal_from_backlog(std::size_t limit) {
  engine_.reserve_output(static_cast<std::size_t>(std::min<std::uint64_t>(limit, backlog_length_)));
  while (flushed_ > 0 && limit > 0) {
    Held& oldest = backlog_.front();
    Bytes piece;
    if (auto* region = oldest.message.get_if<FileRegion>()) {
      Result<Bytes> data = region->read(limit);
      if (!data) return failure(data.error());
      piece = std::move(*data);
    } else {
      auto& data = oldest.message.get<Bytes>();
      piece = data.take(std::min(limit, data.size()));
      oldest.weight -= piece.size();
      backlog_weight_ -= piece.size();
    }
    limit -= piece.size();
    backlog_length_ -= piece.size();
    Completion done;
    if (length_of(oldest.message) == 0) {
      done = std::move(oldest.done);
      backlog_weight_ -= oldest.weight;
      backlog_.pop_front();
      --flushed_;
    }
    if (Result<void> added = sealer_.add(std::move(piece), std::move(done)); !added) return added;
  }
  return sealer_.seal();
}

/// Stops reading while too much is `unsent`, and watches a peer that nothing else would time out.
void Writer::review_peer(std::uint64_t unsent) {
  // The handshake needs to read, and so does a close, since the peer may not read until it has
  // written.
  const bool may_stop = state_ == State::open && !closing_ && !awaits_peer();
  const bool stop = may_stop && unsent > stop_reading_above_;
  if (stop != static_cast<bool>(pause_)) pause_ = stop ? ctx_.pause_reading() : ReadPause();
  if (!stop && !(winding_up_ && unsent > 0)) {
    stall_check_.cancel();
    return;
  }
  if (stall_check_.is_armed()) return;
  const Channel channel = ctx_.channel();
  progress_ = channel.output_progress();
  if (const Duration timeout = channel.options().stall_timeout; timeout > Duration::zero()) {
    stall_check_.arm(timeout);
  }
}

void Writer::check_stall() {
  const Channel channel = ctx_.channel();
  const Duration timeout = channel.options().stall_timeout;
  if (timeout <= Duration::zero()) return;
  const std::uint64_t progress = channel.output_progress();
  if (std::exchange(progress_, progress) != progress) return stall_check_.arm(timeout);
  give_up({Errc::write_stalled,
           "write: the peer has stopped reading: option stall_timeout is " + describe(timeout)});
}

void Writer::give_up(const Error& error) {
  if (!ctx_.channel().is_open()) return;
  if (!ctx_.is_closing()) on_failure_(error);
  // A close would wait for the very writes that are stuck.
  ctx_.abort();
}

void Writer::end(Ending ending, Completion&& done) {
  // A shutdown has to follow the handshake, or the peer could not finish it.
  const bool waits = !backlog_.empty() || awaits_peer() ||
                     (state_ == State::before_handshake && ending == Ending::shutdown_output);
  if (!waits || ctx_.is_closing() || !ctx_.channel().is_active()) {
    if (ending == Ending::close) return ctx_.close(std::move(done));
    return ctx_.shutdown_output(std::move(done));
  }
  endings_.emplace_back(ending, std::move(done));
  closing_ |= ending == Ending::close;
  if (closing_) review_peer(0);
  const Duration timeout = ctx_.channel().options().close_timeout;
  if (timeout > Duration::zero() && !end_deadline_.is_armed()) end_deadline_.arm(timeout);
  flushed_ = backlog_.size();
  ending_ = true;
  // Not now: this may be an abort, which closes the channel as soon as this returns.
  pump_soon();
  if (closing_) ctx_.read();
}

void Writer::pass_on_endings() {
  if (endings_.empty()) return;
  // The channel's own deadline takes over, and the later handlers may have trailers to write.
  end_deadline_.cancel();
  ending_ = false;
  for (auto& [ending, caller] : std::exchange(endings_, {})) {
    Completion done = std::move(caller);
    if (failure_ && done) {
      done = [waiter = std::move(done), error = *failure_](const Result<void>&) mutable {
        waiter.finish(failure(error));
      };
    }
    ending == Ending::close ? ctx_.close(std::move(done)) : ctx_.shutdown_output(std::move(done));
  }
}

void Writer::finish() {
  if (state_ != State::open) return;
  // What is left came with a close that could not wait, or is a trailer. Each write becomes one
  // piece, so that the channel's cap spares the largest as it did before.
  flushed_ = backlog_.size();
  while (flushed_ > 0 && !ctx_.is_closing()) {
    const Message& oldest = backlog_.front().message;
    const std::uint64_t length = length_of(oldest);
    if (length > max_direct_write && (oldest.is<FileRegion>() || ctx_.has_failed())) {
      if (ctx_.has_failed()) return;
      return on_failure_({ctx_.loop().is_shutting_down() ? Errc::loop_shut_down : Errc::aborted,
                          "the channel is closing with a file unfinished"});
    }
    const auto limit = static_cast<std::size_t>(std::max<std::uint64_t>(length, 1));
    if (const Result<void> sealed = seal_from_backlog(limit); !sealed) {
      return on_failure_(sealed.error());
    }
    send(/*paced=*/false);
  }
  if (state_ != State::open || ctx_.is_closing()) return;
  if (const Result<void> sealed = sealer_.seal(); !sealed) return on_failure_(sealed.error());
  send(/*paced=*/false);
  if (state_ != State::open || !backlog_.empty()) return;

  state_ = State::stopped;
  hold_.reset();
  review_peer(0);
  if (ctx_.is_output_broken() || ctx_.is_closing()) return;
  engine_.write_close_notify();
  // A peer that has left need not hear it. But a completion would also speak for earlier writes.
  Completion done;
  if (ctx_.channel().pending_bytes() == 0) done = [](const Result<void>&) {};
  ctx_.write(engine_.take_output(), std::move(done));
}

}  // namespace seine::tls::detail
