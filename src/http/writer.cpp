// How a body is declared and framed on its way out.

#include <array>
#include <charconv>
#include <string>

#include "fields.hpp"
#include "seine/base/text.hpp"
#include "seine/http/detail/wire.hpp"
#include "seine/http/rules.hpp"

namespace seine::http::detail {
namespace {

[[noreturn]] void refuse(const std::string& why) { Error(Errc::invalid_argument, why).raise(); }

Buffer& write_hex(Buffer& out, std::uint64_t number) {
  std::array<char, 16> digits;
  const char* const end = std::to_chars(digits.begin(), digits.end(), number, 16).ptr;
  return out.write(std::string_view(digits.data(), end));
}

/// A completion goes through the queue even without bytes, so that it waits for those before it.
void write_nothing(Context& ctx, Completion& done) {
  if (done) ctx.write(Bytes(), std::move(done));
}

}  // namespace

BodyPlan declared_plan(const Headers& headers, const Bytes* whole) {
  if ((HeadersAccess::known(headers) & (content_length | transfer_encoding)) == 0) return {};
  BodyPlan plan;
  for (const auto [name, value] : headers) {
    const Known known = classify(name);
    if (known != content_length && known != transfer_encoding) continue;
    if (plan.framing != Framing::unstated) {
      refuse("a head may have only one Content-Length or Transfer-Encoding");
    }
    if (known == transfer_encoding) {
      if (!equals_ignoring_case(value, "chunked")) {
        refuse("Transfer-Encoding can only be chunked, not " + quote(value));
      }
      plan.framing = Framing::chunked;
      continue;
    }
    const std::optional<std::uint64_t> length = parse_length(value);
    if (!length) refuse("Content-Length is not a decimal number that fits: " + quote(value));
    if (whole && whole->size() != *length) {
      refuse("Content-Length is " + std::string(value) + ", but the body has " +
             std::to_string(whole->size()) + " bytes");
    }
    plan = {.framing = Framing::sized, .length = *length};
  }
  return plan;
}

[[gnu::noinline]] void Writer::watch_for_refusal(Context& ctx, Completion& done) {
  if (ctx.channel().options().close_on_overflow) return;
  done.tap([&ctx](const Result<void>& outcome) {
    if (!outcome) end_broken(ctx);
  });
}

template <class Piece>
Result<void> Writer::write_piece(Context& ctx, Piece piece, std::uint64_t size, Completion& done) {
  if (size == 0 || plan_.framing == Framing::dropped) {
    write_nothing(ctx, done);
    return {};
  }
  if (plan_.framing == Framing::sized) {
    if (size > plan_.length) {
      return failure(
          {Errc::invalid_argument, "the body is longer than its head declares, by at least " +
                                       std::to_string(size - plan_.length) + " bytes"});
    }
    plan_.length -= size;
    close_if_refused(ctx, done);
  }
  if (plan_.framing != Framing::chunked) {
    ctx.write(std::move(piece), std::move(done));
    return {};
  }
  Buffer chunk(size <= max_joined ? size + 8 : 20);
  write_hex(chunk, size).write("\r\n");
  if constexpr (std::is_same_v<Piece, Bytes>) {
    if (size <= max_joined) {
      ctx.write(chunk.write(piece).write("\r\n").freeze(), std::move(done));
      return {};
    }
  }
  ctx.write(chunk.freeze());
  ctx.write(std::move(piece));
  ctx.write(Bytes::from_static("\r\n"), std::move(done));
  return {};
}

Result<void> Writer::write(Context& ctx, Bytes piece, Completion& done) {
  const std::size_t size = piece.size();
  return write_piece(ctx, std::move(piece), size, done);
}

Result<void> Writer::write(Context& ctx, FileRegion piece, Completion& done) {
  const std::uint64_t size = piece.length();
  return write_piece(ctx, std::move(piece), size, done);
}

Result<void> Writer::end(Context& ctx, const Headers& trailers, Completion& done) {
  if (plan_.framing == Framing::sized && plan_.length > 0) {
    return failure({Errc::invalid_argument, "the body is shorter than its head declares, by " +
                                                std::to_string(plan_.length) + " bytes"});
  }
  try {
    check_trailers(trailers);
  } catch (const Exception& refusal) {
    return failure(refusal.error());
  }
  if (std::exchange(plan_, {}).framing == Framing::chunked) {
    close_if_refused(ctx, done);
    Buffer last;
    ctx.write(last.write("0\r\n").write(trailers.to_wire()).write("\r\n").freeze(),
              std::move(done));
  } else {
    write_nothing(ctx, done);
  }
  return {};
}

void Writer::write_rest(Context& ctx, const BodyPlan& plan, Bytes& body, const Headers& trailers,
                        Completion& done) {
  if (plan.framing != Framing::chunked) return ctx.write(std::move(body), std::move(done));
  plan_ = plan;
  Completion none;
  (void)write(ctx, std::move(body), none);
  (void)end(ctx, trailers, done);
}

void end_broken(Context& ctx) {
  if (ctx.is_closing()) return;
  ctx.break_output();
  ctx.close();
}

void fail_body(Context& ctx, Completion& done, const Error& error) {
  ctx.break_output();
  ctx.complete(std::move(done), failure(error));
  ctx.close();
}

}  // namespace seine::http::detail
