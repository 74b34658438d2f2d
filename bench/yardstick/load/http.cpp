#include "http.hpp"

#include <cctype>

#include "failure.hpp"

namespace load {
namespace {

constexpr std::size_t max_head_size = 8192;

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lowered;
}

}  // namespace

std::string get_requests(std::string_view path, std::string_view accept, std::size_t count) {
  const std::string request =
      "GET " + std::string(path) +
      " HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: yardstick\r\nAccept: " + std::string(accept) +
      "\r\nConnection: keep-alive\r\n\r\n";
  std::string requests;
  for (std::size_t i = 0; i < count; ++i) requests += request;
  return requests;
}

ResponseHead::ResponseHead(std::string_view text) : text_(text), lowered_(lower_case(text)) {}

std::optional<ResponseHead> ResponseHead::parse(std::string_view data, std::string_view status) {
  const std::size_t blank = data.find("\r\n\r\n");
  if (blank == std::string_view::npos) {
    if (data.size() > max_head_size) fail("the reply is not HTTP");
    return std::nullopt;
  }
  ResponseHead head(data.substr(0, blank + 4));
  if (!head.lowered_.starts_with("http/1.1 " + std::string(status))) {
    fail("the HTTP status is not " + std::string(status) + ": " +
         head.text_.substr(0, head.text_.find('\r')));
  }
  return head;
}

std::optional<std::string_view> ResponseHead::find(std::string_view name) const {
  const std::string label = "\n" + std::string(name) + ": ";
  const std::size_t start = lowered_.find(label);
  if (start == std::string::npos) return std::nullopt;
  const std::string_view rest = std::string_view(text_).substr(start + label.size());
  return rest.substr(0, rest.find('\r'));
}

void ResponseHead::require(std::string_view name, std::string_view prefix) const {
  const auto value = find(name);
  if (!value) fail("missing HTTP header: " + std::string(name));
  if (!lower_case(*value).starts_with(prefix)) {
    fail("the HTTP header " + std::string(name) + " is not " + std::string(prefix));
  }
}

void ResponseHead::require_length(std::size_t length) const {
  const std::string wanted = std::to_string(length);
  if (find("content-length") != wanted) fail("the HTTP header content-length is not " + wanted);
}

std::optional<ResponseHead> HeadReader::read(std::string_view& data, std::string_view status) {
  const std::size_t earlier = partial_.size();
  auto head = ResponseHead::parse(partial_.append(data), status);
  data.remove_prefix(head ? head->size() - earlier : data.size());
  if (head) partial_.clear();
  return head;
}

}  // namespace load
