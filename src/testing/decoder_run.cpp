#include "testing/decoder_run.hpp"

#include "seine/testing/embedded_channel.hpp"

namespace seine::detail {
namespace {

using Kind = DecoderOutput::Kind;

/// Puts a channel's messages, events and errors in one order. It takes the messages from the tail,
/// so that it also gets those of a handler that the decoder appends.
class Recording {
 public:
  Recording(const Initializer& initializer, const VerifyOptions& options)
      : options_(options), channel_(initializer) {}

  EmbeddedChannel& channel() noexcept { return channel_; }

  /// Runs `step` unless the channel has closed.
  template <class Step>
  void drive(Step step) {
    if (!channel_.channel().is_open()) return;
    try {
      step();
    } catch (...) {
      add_error(Error::from_current_exception());
    }
  }

  void add_event(Message event) {
    collect_messages();
    add(Kind::event, std::move(event));
  }

  void add_error(const Error& error) {
    collect_messages();
    if (options_.join_bytes) add(Kind::interrupted_bytes, joined_.freeze());
    add(Kind::error, error);
    over_ = !options_.take_errors;
  }

  DecoderRun finish() {
    collect_messages();
    end_joined();
    over_ = true;
    return {.outputs = std::move(outputs_), .close_reason = channel_.channel().close_reason()};
  }

 private:
  void collect_messages() {
    while (std::optional<Message> message = channel_.read_inbound()) {
      if (options_.join_bytes && message->is<Bytes>()) {
        joined_.write(message->get<Bytes>());
      } else {
        add(Kind::message, std::move(*message));
      }
    }
  }

  void add(Kind kind, Message value) {
    end_joined();
    if (!over_) outputs_.push_back({.kind = kind, .value = std::move(value)});
  }

  void end_joined() {
    if (joined_.empty() || over_) return;
    outputs_.push_back({.kind = Kind::message, .value = joined_.freeze()});
  }

  const VerifyOptions& options_;
  std::vector<DecoderOutput> outputs_;
  Buffer joined_;
  bool over_ = false;
  /// Last, since its handlers may report as it goes.
  EmbeddedChannel channel_;
};

class Recorder final : public InboundHandler<Message> {
 public:
  Recorder(Recording& recording, bool pauses, bool takes_errors)
      : recording_(recording), pauses_(pauses), takes_errors_(takes_errors) {}

  void channel_read(Context& ctx, Message message) override {
    ctx.fire_channel_read(std::move(message));
    if (pauses_) ctx.pause_reading().reset();
  }

  void user_event_triggered(Context& /*ctx*/, Message event) override {
    recording_.add_event(std::move(event));
  }

  void exception_caught(Context& ctx, const Error& error) override {
    recording_.add_error(error);
    if (!takes_errors_) ctx.fire_exception_caught(error);
  }

 private:
  Recording& recording_;
  bool pauses_;
  bool takes_errors_;
};

}  // namespace

DecoderRun run_decoder(const Initializer& initializer, std::string_view input,
                       const Feeding& feeding, const VerifyOptions& options) {
  Recording recording(initializer, options);
  EmbeddedChannel& channel = recording.channel();
  recording.drive([&] {
    channel.pipeline().add_last<Recorder>(recording, feeding.pauses, options.take_errors);
  });

  std::size_t start = 0;
  const auto feed_up_to = [&](std::size_t end) {
    // A copy, so that a decoder that looks past a read does not find the right bytes there.
    recording.drive(
        [&] { channel.write_inbound(Bytes::copy_of(input.substr(start, end - start))); });
    start = end;
  };
  for (const std::size_t cut : feeding.cuts) feed_up_to(cut);
  if (start < input.size()) feed_up_to(input.size());
  recording.drive([&] { channel.end_inbound(); });
  return recording.finish();
}

}  // namespace seine::detail
