#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include "cursor.hpp"
#include "seine/http/detail/wire.hpp"

namespace seine::http::detail {

/// `put` gives a `Cursor` all of the head but its last CRLF. `size` counts the fields and the parts
/// of the start line that vary, and not what a codec adds.
template <class Put>
[[gnu::always_inline]] inline void write_head(Context& ctx, std::size_t size, Put put,
                                              std::string_view joined, Completion&& done) {
  constexpr std::size_t additions = 128;
  const auto fill = [&](std::span<std::byte> room) __attribute__((always_inline)) {
    Cursor out(room);
    put(out);
    return static_cast<std::size_t>(out.put("\r\n").put(joined).position() - room.data());
  };
  ctx.write_in_place(size + additions + joined.size(), fill, std::move(done));
}

template <class Put, class Head>
[[gnu::always_inline]] inline void Writer::begin(Context& ctx, std::size_t size, Put put,
                                                 const BodyPlan& plan, Whole<Head>* whole,
                                                 Completion& done) {
  const bool has_body = whole && plan.framing != Framing::dropped;
  const bool is_chunked = has_body && plan.framing == Framing::chunked;
  const bool has_rest = is_chunked || (has_body && whole->body.size() > max_joined);
  if (!whole) plan_ = plan;
  if (!is_chunked) close_if_refused(ctx, done);
  Completion none;
  write_head(ctx, size, put, has_body && !has_rest ? whole->body.view() : std::string_view(),
             std::move(has_rest ? none : done));
  if (has_rest) write_rest(ctx, plan, whole->body, whole->trailers, done);
}

/// Puts the field that declares `plan`.
[[gnu::always_inline]] inline void declare(Cursor& head, const BodyPlan& plan) noexcept {
  if (plan.framing == Framing::sized) {
    head.put("Content-Length: ").put(plan.length).put("\r\n");
  } else if (plan.framing == Framing::chunked) {
    head.put("Transfer-Encoding: chunked\r\n");
  }
}

}  // namespace seine::http::detail
