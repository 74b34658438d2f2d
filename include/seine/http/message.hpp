#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "seine/http/headers.hpp"

#pragma GCC visibility push(default)

/// \file
/// A message passes through a pipeline as a head, any number of `Bytes` and an `End`. Or it passes
/// whole, as a `Request` or a `Response`. All are plain values that any thread may own.

namespace seine::http {

/// A version of HTTP.
enum class Version : std::uint8_t {
  http_1_0,  ///< HTTP/1.0, which Seine reads and answers.
  http_1_1,  ///< HTTP/1.1.
  http_2,    ///< HTTP/2.
};

namespace detail {

/// For a constant beside other members, GCC first clears the whole message with a string
/// instruction, which is slow to start.
template <class T>
T by_default(T value) noexcept {
  return value;
}

}  // namespace detail

/// A request up to its body.
struct RequestHead {
  /// Its letter case matters.
  Text method = Bytes::from_static("GET");
  /// As it is on the wire, such as `/search?q=a%20b`.
  Text target = Bytes::from_static("/");
  /// With exactly one `Host`, for a write.
  Headers headers = {};
  /// What the peer spoke. It has no effect on a write.
  Version version = detail::by_default(Version::http_1_1);

  /// The target up to its query, still percent-encoded. Of `http://host/a?b`, it is `/a`.
  [[nodiscard]] std::string_view path() const noexcept;

  /// What follows the `?`, or nothing.
  [[nodiscard]] std::string_view query() const noexcept;

  /// The host and the port that it is for: from the target if that has them, or else from `Host`.
  [[nodiscard]] std::string_view authority() const noexcept;

  bool operator==(const RequestHead&) const = default;
};

/// One with a status of 1xx, besides 101, is interim: it has no `End`, and another head follows.
struct ResponseHead {
  /// From 100 to 999.
  int status = detail::by_default(200);
  /// A codec adds the framing where it is missing.
  Headers headers = {};
  /// If it is empty, `reason_phrase(status)` is sent. HTTP/2 has none.
  Text reason = {};
  /// What the peer spoke. It has no effect on a write.
  Version version = detail::by_default(Version::http_1_1);

  bool operator==(const ResponseHead&) const = default;
};

/// Follows the last piece of a body, or the head if there is no body.
struct End {
  /// HTTP/1.1 sends them only behind a chunked body.
  Headers trailers = {};

  bool operator==(const End&) const = default;
};

/// A message in one piece: a `Request` or a `Response`.
template <class Head>
struct Whole {
  /// All that comes before the body.
  Head head = {};
  /// Without its framing.
  Bytes body = {};
  /// As in `End`.
  Headers trailers = {};

  /// What it counts against a channel's limits.
  [[nodiscard]] std::size_t size() const noexcept {
    return head.headers.to_wire().size() + body.size();
  }

  bool operator==(const Whole&) const = default;
};

/// A whole request.
using Request = Whole<RequestHead>;
/// A whole response.
using Response = Whole<ResponseHead>;

/// User event, on a client: an interim response, such as 100 Continue or 103 Early Hints.
struct InterimResponse {
  /// Its status is 1xx.
  ResponseHead head;

  bool operator==(const InterimResponse&) const = default;
};

/// The usual words for a status, such as `Not Found`, or none.
std::string_view reason_phrase(int status) noexcept;

/// A response whose body is one line of plain text: the status, its phrase, and any `detail`.
///
///     ctx.write(status_response(404));
Response status_response(int status, std::string_view detail = {});

}  // namespace seine::http

#pragma GCC visibility pop
