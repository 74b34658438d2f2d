// What the protocols on HTTP/1.1 share.

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace load {

/// `count` keep-alive requests for `path`, one after the other.
std::string get_requests(std::string_view path, std::string_view accept, std::size_t count);

class ResponseHead {
 public:
  /// Reads the head at the start of `data`. Gives nothing if more is needed, and throws unless the
  /// status is `status`.
  static std::optional<ResponseHead> parse(std::string_view data, std::string_view status);

  /// With its blank line.
  [[nodiscard]] std::size_t size() const { return text_.size(); }

  /// The value of the first header of this name, which must be given in lower case.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;

  /// Throws unless there is such a header, and its value starts with `prefix` in either case.
  void require(std::string_view name, std::string_view prefix = {}) const;

  /// Throws unless the head announces a body of `length` bytes.
  void require_length(std::size_t length) const;

 private:
  explicit ResponseHead(std::string_view text);

  std::string text_;
  std::string lowered_;
};

/// Collects a head that may come in pieces.
class HeadReader {
 public:
  /// As `ResponseHead::parse`, and takes what belongs to the head off `data`.
  std::optional<ResponseHead> read(std::string_view& data, std::string_view status);

 private:
  std::string partial_;
};

}  // namespace load
