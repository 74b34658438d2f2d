#include "field_reader.hpp"

#include <charconv>

#include "seine/http/rules.hpp"
#include "settings.hpp"

namespace seine::http2::detail {
namespace {

/// What HPACK counts for a field besides its name and its value.
constexpr std::size_t field_overhead = 32;

/// One byte can stand for a field of 4 KiB, so a block is not even read much past its limit.
constexpr std::size_t read_past_limit = 4;

}  // namespace

FieldReader::Verdict FieldReader::add(std::string_view name, std::string_view value) {
  block_.size += name.size() + value.size() + field_overhead;
  if (block_.size > limits_.max_header_bytes) {
    refuse(431, "the fields are too large", "max_header_bytes", limits_.max_header_bytes);
    if (block_.size > read_past_limit * limits_.max_header_bytes) return Verdict::far_too_large;
  }
  if (block_.refusal && name != ":method") return Verdict::go_on;

  if (name.starts_with(':')) {
    // nghttp2 takes any three digits.
    if (value.starts_with('0') && name == ":status") return complain("the status is below 100");
    add_pseudo(name, value);
  } else if (name == "cookie") {
    add_cookie(value);
  } else if (name == "host" && !block_.method.empty() && block_.headers.contains(name)) {
    if (!http::equals_ignoring_case(*block_.headers.get(name), value)) {
      return complain("host differs from :authority");
    }
  } else if (++block_.count > limits_.max_header_count) {
    refuse(431, "there are too many fields", "max_header_count", limits_.max_header_count);
  } else {
    block_.headers.add(name, value);
  }
  return Verdict::go_on;
}

/// HTTP/2 may split it, and handlers expect one.
void FieldReader::add_cookie(std::string_view value) {
  Buffer joined(std::move(block_.cookie), value.size() + 2);
  if (!joined.empty()) joined.write("; ");
  block_.cookie = joined.write(value).freeze();
}

void FieldReader::add_pseudo(std::string_view name, std::string_view value) {
  if (name == ":method") {
    block_.method = value == "GET" ? Bytes::from_static("GET") : Bytes::copy_of(value);
  } else if (name == ":path") {
    block_.path = value;
    if (value.size() > limits_.max_start_line) {
      refuse(414, "the path is too long", "max_start_line", limits_.max_start_line);
    }
  } else if (name == ":authority") {
    block_.headers.add("host", value);
    block_.has_valid_host = !value.empty() && value == valid_host_;
  } else if (name == ":status") {
    std::from_chars(value.data(), value.data() + value.size(), block_.status);
  }
}

FieldReader::Verdict FieldReader::complain(std::string_view why) {
  complaint_ = why;
  return Verdict::malformed;
}

void FieldReader::refuse(int status, std::string_view what, std::string_view option,
                         std::size_t limit) {
  if (block_.refusal) return;
  block_.refusal = {status, {Errc::frame_too_long, with_option(what, option, limit)}};
}

Message FieldReader::take() {
  if (block_.refusal) {
    block_.refusal->is_head = block_.method == "HEAD";
    return std::move(*block_.refusal);
  }
  if (!block_.cookie.empty()) block_.headers.add("cookie", std::exchange(block_.cookie, {}).view());
  if (!block_.method.empty()) return take_request();
  if (block_.status == 0) return take_trailers();
  return http::ResponseHead{.status = block_.status,
                            .headers = std::move(block_.headers),
                            .version = http::Version::http_2};
}

Message FieldReader::take_trailers() {
  // As in HTTP/1.1, this keeps a proxy that merges the trailers into the head safe. nghttp2 has
  // refused the other fields that only a head may have.
  for (const std::string_view name : {"host", "expect", "content-length"}) {
    block_.headers.remove(name);
  }
  return http::End{std::move(block_.headers)};
}

Message FieldReader::take_request() {
  if (block_.method == "CONNECT") {
    block_.path = block_.headers.get("host").value_or("");
  } else if (!block_.path.view().starts_with('/') && block_.path != "*") {
    complain("the path does not begin with a slash");
    return {};
  }
  http::RequestHead head{.method = std::move(block_.method),
                         .target = std::move(block_.path),
                         .headers = std::move(block_.headers),
                         .version = http::Version::http_2};
  // nghttp2 has checked the characters of the rest, and most requests of a connection share a host.
  if (!block_.has_valid_host || !head.target.view().starts_with('/')) {
    try {
      http::check_request(head);
    } catch (const Exception& refusal) {
      complain(refusal.what());
      return {};
    }
    valid_host_ = *head.headers.get("host");
  }
  return head;
}

}  // namespace seine::http2::detail
