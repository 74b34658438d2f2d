#include "seine/codec/message_codec.hpp"

#include "codec/decoding.hpp"
#include "seine/channel/events.hpp"

namespace seine {

void EncoderOutput::write(Context& ctx, Completion& done) {
  if (count_ == 0) return ctx.complete(std::move(done));
  const auto part = [this](std::size_t index) -> Message&& {
    return std::move(index < first_.size() ? *first_[index] : rest_[index - first_.size()]);
  };
  // A later handler may fail or hold any one part, so the last cannot speak for all.
  for (std::size_t index = 0; index + 1 < count_; ++index) ctx.write(part(index), done.split());
  ctx.write(part(count_ - 1), std::move(done));
}

namespace detail {

void DecoderBacklog::hold(Context& ctx, Kind kind, Message value) {
  if (ctx.has_failed()) return;
  held_.push_back({.kind = kind, .value = std::move(value)});
  // A removed handler will not hear of the end of the pause.
  if (ctx.is_removed()) release(ctx);
}

void DecoderBacklog::raise(Context& ctx) {
  const Error error = current_decoder_error();
  held_.empty() ? raise_at(ctx, error) : hold(ctx, Kind::error, error);
}

void DecoderBacklog::pass_event(Context& ctx, Message event) {
  const bool ends_input = event.is<InputShutdown>() || event.is<InputShutdownReadComplete>();
  if (ends_input && !held_.empty()) return hold(ctx, Kind::event, std::move(event));
  ctx.fire_user_event_triggered(std::move(event));
}

void DecoderBacklog::end_burst(Context& ctx) {
  const bool starved = std::exchange(burst_read_, false) && !burst_emitted_;
  burst_emitted_ = false;
  // Whoever asked for that read is waiting for a message.
  if (starved && !ctx.channel().auto_read()) ctx.read();
  ctx.fire_channel_read_complete();
}

void DecoderBacklog::release(Context& ctx) {
  if (held_.empty() || std::exchange(releasing_, true)) return;
  bool in_burst = false;
  const auto complete_burst = [&] {
    if (std::exchange(in_burst, false)) ctx.fire_channel_read_complete();
  };
  while (next_ < held_.size() && !ctx.has_failed()) {
    const bool is_message = held_[next_].kind == Kind::message;
    if (is_message && ctx.is_reading_paused() && !ctx.is_removed()) break;
    Held held = std::move(held_[next_++]);
    if (is_message) {
      in_burst = true;
      ctx.fire_channel_read(std::move(held.value));
    } else if (held.kind == Kind::error) {
      raise_at(ctx, held.value.get<Error>());
    } else {
      complete_burst();
      ctx.fire_user_event_triggered(std::move(held.value));
    }
  }
  if (next_ == held_.size()) {
    drop();
  } else if (next_ > held_.size() / 2) {
    held_.erase(held_.begin(),
                held_.begin() + static_cast<std::ptrdiff_t>(std::exchange(next_, 0)));
  }
  releasing_ = false;
  complete_burst();
}

void DecoderBacklog::drop() noexcept {
  held_ = std::vector<Held>();
  next_ = 0;
}

}  // namespace detail
}  // namespace seine
