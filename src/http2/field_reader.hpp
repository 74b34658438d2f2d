#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "seine/base/error.hpp"
#include "seine/channel/message.hpp"
#include "seine/http/limits.hpp"
#include "seine/http/message.hpp"
#include "wire_stream.hpp"

namespace seine::http2::detail {

/// Stands for a head or trailers that are too large: the status with which a server answers, and
/// the error.
struct Refusal {
  int status;
  Error error;
  /// It stands for a HEAD request, whose answer must have no body.
  bool is_head = false;
};

/// Checks the fields of one block by RFC 9113, section 8, and joins them into a message.
class FieldReader {
 public:
  enum class Kind : std::uint8_t { request, response, response_to_connect, trailers };
  enum class Verdict : std::uint8_t { go_on, malformed, far_too_large };

  /// What the session needs to know of a head.
  struct Facts {
    std::optional<std::uint64_t> length;
    int status = 0;
    std::uint8_t urgency = default_urgency;
  };

  explicit FieldReader(const http::Limits& limits) noexcept : limits_(limits) {}

  void begin(Kind kind) noexcept;
  [[nodiscard]] Verdict add(const http::Field& field);

  /// A `RequestHead`, a `ResponseHead`, an `End` or a `Refusal`. Nothing if it is malformed.
  Message take();

  /// Of the last block.
  [[nodiscard]] const Facts& facts() const noexcept { return facts_; }
  [[nodiscard]] const std::string& complaint() const noexcept { return complaint_; }

 private:
  /// The fields that may come only once, as bits.
  enum Single : std::uint8_t {
    method = 1,
    scheme = 2,
    path = 4,
    authority = 8,
    status = 16,
    host = 32,
    content_length = 64,
  };

  /// Each says whether the field is valid where it is.
  bool add_pseudo(const http::Field& field);
  bool add_regular(const http::Field& field);
  bool add_length(const http::Field& field);
  bool add_first(Single name) noexcept;
  [[nodiscard]] bool has(unsigned names) const noexcept { return (seen_ & names) == names; }

  Verdict add_host(std::string_view value);
  [[gnu::noinline]] void add_cookie(std::string_view value);
  void keep(const http::Field& field);
  [[gnu::cold]] Verdict complain(std::string_view why);
  [[gnu::cold]] Verdict complain_of(std::string_view name);
  [[gnu::cold]] void refuse(int code, std::string_view what, std::string_view option,
                            std::size_t limit);
  Message take_trailers();
  Message take_request();

  const http::Limits& limits_;
  Kind kind_ = Kind::request;
  std::uint8_t seen_ = 0;
  bool has_regular_ = false;
  bool has_valid_host_ = false;
  std::size_t size_ = 0;
  std::size_t count_ = 0;
  Facts facts_;
  http::RequestHead head_;
  Bytes cookie_;
  std::optional<Refusal> refusal_;
  std::string complaint_;
  /// That of the last request that was checked in full.
  std::string valid_host_;
};

}  // namespace seine::http2::detail
