#pragma once

#include <arpa/inet.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <string>
#include <string_view>

#include "support/buffer.hpp"

namespace peers {

enum class Protocol { echo, frames, http };

/// Appends a reply to `out` for each whole frame at the front of `in`. Returns the bytes used.
inline std::size_t answer_frames(std::string_view in, Buffer& out) {
  std::size_t used = 0;
  while (in.size() - used >= 4) {
    std::uint32_t header;
    std::memcpy(&header, in.data() + used, 4);
    const std::size_t length = ntohl(header);
    if (in.size() - used - 4 < length) break;
    char* reply = out.extend(4 + length);
    std::memcpy(reply, &header, 4);
    std::memcpy(reply + 4, in.data() + used + 4, length);
    used += 4 + length;
  }
  return used;
}

/// The same for HTTP, with no parser: it finds the end of each request and copies a canned reply.
inline std::size_t answer_http(std::string_view in, Buffer& out) {
  static const std::string reply = [] {
    char date[40];
    const std::time_t time = std::time(nullptr);
    std::strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT", std::gmtime(&time));
    return std::string("HTTP/1.1 200 OK\r\nServer: floor\r\nDate: ") + date +
           "\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, World!";
  }();
  std::size_t used = 0;
  for (std::size_t at = 0; (at = in.find('\n', at)) != in.npos && at + 3 <= in.size(); ++at) {
    if (in[at + 1] != '\r' || in[at + 2] != '\n') continue;
    out.append(reply);
    at += 2;
    used = at + 1;
  }
  return used;
}

/// Answers `in`, keeping an incomplete request in `partial` for the next call.
inline void answer(Protocol protocol, Buffer& partial, std::string_view in, Buffer& out) {
  if (protocol == Protocol::echo) return out.append(in);
  const auto step = protocol == Protocol::frames ? answer_frames : answer_http;
  if (partial.empty()) return partial.append(in.substr(step(in, out)));
  partial.append(in);
  partial.drop_front(step(partial.view(), out));
}

}  // namespace peers
