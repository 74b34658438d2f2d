#pragma once

#include <cstddef>
#include <cstdint>

#include "seine/channel/context.hpp"
#include "seine/http/message.hpp"

namespace seine::http {

/// The options of an `Aggregator`.
struct AggregatorOptions {
  /// The most bytes in the body of one message.
  std::size_t max_body_size = std::size_t{1} << 20;
};

/// Joins a head, the pieces of its body and its `End` into one `Request` or `Response`.
///
///     pipeline.add_last<http::RequestAggregator>({.max_body_size = 4096});
///
/// A body that arrives in one piece is not copied. A larger one than the limit raises
/// `Errc::frame_too_long` as soon as that is known, and a request then gets a 413 and a close.
/// Bytes outside a message, as in a tunnel, pass through. Loop-only. Its pipeline owns it.
template <class Head>
class Aggregator final : public InboundHandler<Head, Bytes, End> {
 public:
  using Emits = Types<Whole<Head>>;   ///< Each message, whole.
  using Options = AggregatorOptions;  ///< Its options.

  /// Starts outside any message.
  explicit Aggregator(const AggregatorOptions& options = {}) noexcept
      : max_body_size_(options.max_body_size) {}

  void channel_read(Context& ctx, Head head) override;
  void channel_read(Context& ctx, Bytes piece) override;
  void channel_read(Context& ctx, End end) override;
  void channel_read_complete(Context& ctx) override;
  void handler_removed(Context& ctx) override;

 private:
  enum class Phase : std::uint8_t { outside, joining, dropping };

  void refuse(Context& ctx);

  Head head_;
  Bytes body_;
  std::size_t max_body_size_;
  Phase phase_ = Phase::outside;
};

extern template class Aggregator<RequestHead>;
extern template class Aggregator<ResponseHead>;

/// For a server: gives each `Request` whole.
using RequestAggregator = Aggregator<RequestHead>;
/// For a client: gives each `Response` whole.
using ResponseAggregator = Aggregator<ResponseHead>;

}  // namespace seine::http
