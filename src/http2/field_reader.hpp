#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "seine/base/error.hpp"
#include "seine/channel/message.hpp"
#include "seine/http/limits.hpp"
#include "seine/http/message.hpp"

namespace seine::http2::detail {

/// Stands for a head or trailers that are well-formed but too large: the status with which a server
/// answers, and the error.
struct Refusal {
  int status;
  Error error;
  /// It stands for a HEAD request, whose answer must have no body.
  bool is_head = false;
};

/// Joins the fields of one block, which nghttp2 has checked by RFC 9113, into a message.
class FieldReader {
 public:
  enum class Verdict : std::uint8_t { go_on, malformed, far_too_large };

  explicit FieldReader(const http::Limits& limits) noexcept : limits_(limits) {}

  void begin() noexcept { block_ = {}; }
  [[nodiscard]] Verdict add(std::string_view name, std::string_view value);

  /// A `RequestHead`, a `ResponseHead`, an `End` or a `Refusal`. Nothing if it is malformed.
  Message take();

  /// Why the last block was malformed.
  [[nodiscard]] const std::string& complaint() const noexcept { return complaint_; }

 private:
  struct Block {
    http::Text method;
    http::Text path;
    int status = 0;
    http::Headers headers;
    Bytes cookie;
    std::size_t size = 0;
    std::size_t count = 0;
    std::optional<Refusal> refusal;
    bool has_valid_host = false;
  };

  [[gnu::noinline]] void add_cookie(std::string_view value);
  void add_pseudo(std::string_view name, std::string_view value);
  [[gnu::cold]] Verdict complain(std::string_view why);
  [[gnu::cold]] void refuse(int status, std::string_view what, std::string_view option,
                            std::size_t limit);
  Message take_trailers();
  Message take_request();

  const http::Limits& limits_;
  Block block_;
  std::string complaint_;
  /// That of the last request that was checked in full.
  std::string valid_host_;
};

}  // namespace seine::http2::detail
