#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "seine/base/error.hpp"

namespace seine::http {

/// An absolute `http`, `https`, `ws` or `wss` URL, in a form that is safe to send.
///
///     const Url url = Url::parse("https://Example.com/a b?q=1").value();
///     RequestHead head{.target = url.target(), .headers = {{"Host", url.authority()}}};
///
/// Text that is no such URL gives `Errc::invalid_address`. An immutable value. Any thread.
class Url {
 public:
  /// Drops the white space around `text`, resolves dot segments, and percent-encodes what a URL
  /// cannot hold. An error is `Errc::invalid_address`, and does not show the user or the password.
  static Result<Url> parse(std::string_view text);

  /// Where `reference`, such as the value of `Location`, leads from here, by RFC 3986. The user
  /// information is kept only if `reference` names no host.
  [[nodiscard]] Result<Url> resolve(std::string_view reference) const;

  /// In lower case.
  [[nodiscard]] std::string_view scheme() const noexcept { return scheme_; }
  /// Whether the scheme asks for TLS.
  [[nodiscard]] bool is_secure() const noexcept { return scheme_ == "https" || scheme_ == "wss"; }

  /// `user:password`, still percent-encoded, or nothing.
  [[nodiscard]] const std::string& user_info() const noexcept { return user_info_; }

  /// What to connect to: in lower case, and without brackets.
  [[nodiscard]] const std::string& host() const noexcept { return host_; }

  /// The scheme's own, if none was given.
  [[nodiscard]] std::uint16_t port() const noexcept { return port_; }

  /// The value for `Host`. It has a port only if that is not the scheme's own.
  [[nodiscard]] std::string authority() const;

  /// The path and the query, percent-encoded. It starts with a slash.
  [[nodiscard]] const std::string& target() const noexcept { return target_; }

  /// What follows the `#`, percent-encoded, or nothing.
  [[nodiscard]] const std::string& fragment() const noexcept { return fragment_; }

  /// All but the user information, so it is fit for a log.
  [[nodiscard]] std::string to_string() const;

  bool operator==(const Url&) const = default;

 private:
  Url() = default;

  [[nodiscard]] std::uint16_t default_port() const noexcept { return is_secure() ? 443 : 80; }
  Result<> set_authority(std::string_view text);
  void set_rest(std::string_view text);

  std::string_view scheme_;
  std::string user_info_;
  std::string host_;
  std::string target_;
  std::string fragment_;
  std::uint16_t port_ = 0;
};

/// Writes every byte as `%XX`, besides ASCII letters and digits, `-._~` and those in `keep`. So the
/// result can stand for one segment of a path, or with `keep = "/"` for several. Any thread.
std::string percent_encode(std::string_view text, std::string_view keep = {});

/// Undoes that, and leaves `+` alone. The result may hold any byte, NUL included. A `%` without two
/// hexadecimal digits is `Errc::malformed_input`. Any thread.
Result<std::string> percent_decode(std::string_view text);

/// What `Query::parse` takes.
struct QueryLimits {
  /// The most bytes, before decoding.
  std::size_t max_size = 1024 * 1024;
  /// The most parameters. Each repeat of a name counts.
  std::size_t max_parameters = 1000;
};

/// The parameters of a query string or of an `application/x-www-form-urlencoded` body, decoded and
/// in their order.
///
///     const Result<Query> query = Query::parse(head.query());
///     if (query) search(query->get("q").value_or(""));
///     head.target = "/search?" + Query().add("q", "a & b").to_string();
///
/// Views last until the next change. Only `parse` can fail. A plain value that any thread may own.
class Query {
 public:
  /// One pair, decoded.
  struct Parameter {
    /// It may occur more than once.
    std::string name;
    /// Empty if there was no `=`.
    std::string value;

    bool operator==(const Parameter&) const = default;
  };
  /// What it holds.
  using value_type = Parameter;
  /// Goes through the parameters in their order.
  using const_iterator = std::vector<Parameter>::const_iterator;

  /// Reads what follows the `?` as browsers do: only `&` separates, `+` is a space, a name without
  /// `=` has an empty value, and a stray `%` stands for itself. It fails only past a limit, with
  /// `Errc::frame_too_long`.
  static Result<Query> parse(std::string_view text, const QueryLimits& limits = {});

  /// The first value of that name, whose letter case matters.
  [[nodiscard]] std::optional<std::string_view> get(std::string_view name) const noexcept;
  /// Each value of that name.
  [[nodiscard]] std::vector<std::string_view> get_all(std::string_view name) const;

  /// Adds a parameter at the end. Neither part is encoded yet.
  Query& add(std::string_view name, std::string_view value);

  /// The first parameter.
  [[nodiscard]] const_iterator begin() const noexcept { return parameters_.begin(); }
  /// Past the last.
  [[nodiscard]] const_iterator end() const noexcept { return parameters_.end(); }
  /// Whether there are no parameters.
  [[nodiscard]] bool empty() const noexcept { return parameters_.empty(); }

  /// Percent-encoded, and without a `?`.
  [[nodiscard]] std::string to_string() const;

  bool operator==(const Query&) const = default;

 private:
  std::vector<Parameter> parameters_;
};

}  // namespace seine::http
