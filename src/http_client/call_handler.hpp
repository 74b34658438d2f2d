#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "seine/http/client_codec.hpp"

namespace seine::http::detail {

class Call;

/// Whether a write has failed for what it was, and not for the state of its connection.
[[nodiscard]] bool is_refusal(const Error& error);

/// Goes before a stream's `ChunkedWriteHandler`, which closes at the first write that fails. After
/// an early response and a reset, that would drop what a pause still keeps back.
class HoldWriteFailures final : public OutboundHandler<Bytes> {
 public:
  void write(Context& ctx, Bytes piece, Completion&& done) override;
  void channel_inactive(Context& ctx) override;

 private:
  std::vector<Completion> failed_;
};

/// The last handler of a client's connection or stream, which joins it to the call that uses it.
class CallHandler final : public InboundHandler<ResponseHead, Bytes, End> {
 public:
  /// A stream has no codec.
  CallHandler(const ClientCodec* codec, Duration stall_timeout) noexcept
      : codec_(codec), stall_timeout_(stall_timeout) {}

  void attach(const std::shared_ptr<Call>& call);
  void detach() noexcept;

  void handler_added(Context& ctx) override;
  void channel_read(Context& ctx, ResponseHead head) override;
  void channel_read(Context& ctx, Bytes piece) override;
  void channel_read(Context& ctx, End end) override;
  void channel_read_complete(Context& ctx) override;
  void user_event_triggered(Context& ctx, Message event) override;
  void exception_caught(Context& ctx, const Error& error) override;
  void channel_inactive(Context& ctx) override;

 private:
  void report(const Error& error);
  void check_stall(Context& ctx);

  Context* ctx_ = nullptr;
  const ClientCodec* codec_;
  std::shared_ptr<Call> call_;
  Timer stall_timer_;
  Duration stall_timeout_;
  TimePoint moved_at_;
  std::uint64_t output_progress_ = 0;
};

}  // namespace seine::http::detail
