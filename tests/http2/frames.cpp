#include "http2/frames.hpp"

#include <nghttp2/nghttp2.h>

#include <stdexcept>

namespace seine::test::h2 {
namespace {

constexpr std::size_t header_size = 9;

std::string big_endian(std::size_t value, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}

std::uint32_t number_of(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const char byte : bytes) value = (value << 8) | static_cast<std::uint8_t>(byte);
  return value;
}

std::uint8_t* raw(std::string_view text) {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

std::string text_of(const Frame& frame) {
  const std::string id = std::to_string(frame.id);
  const std::string end = frame.has(end_stream) ? " end" : "";
  std::string details;
  switch (frame.type) {
    case Type::data:
      if (frame.payload.size() <= 40) details = frame.payload;
      if (frame.payload.size() > 40) details = '[' + std::to_string(frame.payload.size()) + ']';
      return "DATA " + id + (details.empty() ? "" : " ") + details + end;
    case Type::headers:
      for (const auto& [name, value] : frame.fields) details += ' ' + name + '=' + value;
      return "HEADERS " + id + details + end;
    case Type::rst_stream:
      return "RST " + id + ' ' + make_error_code(frame.code()).message();
    case Type::settings:
      for (std::size_t at = 0; at < frame.payload.size(); at += 6) {
        details += ' ' + std::to_string(frame.number(at) >> 16) + '=' +
                   std::to_string(frame.number(at + 2));
      }
      return frame.has(ack) ? "SETTINGS ack" : "SETTINGS" + details;
    case Type::ping:
      return frame.has(ack) ? "PING ack" : "PING";
    case Type::goaway:
      return "GOAWAY " + std::to_string(frame.number()) + ' ' +
             make_error_code(frame.code()).message();
    case Type::window_update:
      return "WINDOW " + id + " +" + std::to_string(frame.number());
    default:
      return "TYPE" + std::to_string(std::to_underlying(frame.type)) + ' ' + id;
  }
}

}  // namespace

std::string frame(Type type, std::uint8_t flags, std::uint32_t id, std::string_view payload) {
  return big_endian(payload.size(), 3) + static_cast<char>(type) + static_cast<char>(flags) +
         big_endian(id, 4) + std::string(payload);
}

std::string data(std::uint32_t id, std::string_view body, std::uint8_t flags) {
  std::string bytes;
  for (; body.size() > max_payload; body.remove_prefix(max_payload)) {
    bytes += frame(Type::data, 0, id, body.substr(0, max_payload));
  }
  return bytes + frame(Type::data, flags, id, body);
}

std::string settings(std::initializer_list<std::pair<Setting, std::uint32_t>> entries) {
  std::string payload;
  for (const auto& [name, value] : entries) {
    payload += big_endian(std::to_underlying(name), 2) + big_endian(value, 4);
  }
  return frame(Type::settings, 0, 0, payload);
}

std::string settings_ack() { return frame(Type::settings, ack, 0); }

std::string rst_stream(std::uint32_t id, ErrorCode code) {
  return frame(Type::rst_stream, 0, id, big_endian(std::to_underlying(code), 4));
}

std::string ping(std::string_view eight_bytes, std::uint8_t flags) {
  return frame(Type::ping, flags, 0, eight_bytes);
}

std::string goaway(std::uint32_t last_id, ErrorCode code, std::string_view why) {
  return frame(Type::goaway, 0, 0,
               big_endian(last_id, 4) + big_endian(std::to_underlying(code), 4) + std::string(why));
}

std::string window_update(std::uint32_t id, std::uint32_t amount) {
  return frame(Type::window_update, 0, id, big_endian(amount, 4));
}

std::string priority(std::uint32_t id) { return frame(Type::priority, 0, id, big_endian(15, 5)); }

Fields request(const std::string& method, const std::string& path, const Fields& more) {
  Fields fields{{":method", method}, {":scheme", "http"}, {":path", path}, {":authority", "h"}};
  fields.insert(fields.end(), more.begin(), more.end());
  return fields;
}

Fields response(int status, const Fields& more) {
  Fields fields{{":status", std::to_string(status)}};
  fields.insert(fields.end(), more.begin(), more.end());
  return fields;
}

std::uint32_t Frame::number(std::size_t offset) const {
  return number_of(std::string_view(payload).substr(offset, 4));
}

ErrorCode Frame::code() const {
  return static_cast<ErrorCode>(number(type == Type::goaway ? 4 : 0));
}

std::string Frame::field(std::string_view name) const {
  for (const auto& [key, value] : fields) {
    if (key == name) return value;
  }
  return {};
}

std::string text_of(const Frames& frames) {
  std::string text;
  for (const Frame& frame : frames) text += (text.empty() ? "" : ", ") + text_of(frame);
  return text;
}

std::string body_of(const Frames& frames, std::uint32_t id) {
  std::string body;
  for (const Frame& frame : frames) {
    if (frame.type == Type::data && frame.id == id) body += frame.payload;
  }
  return body;
}

FramePeer::FramePeer()
    : deflater_(nullptr, &nghttp2_hd_deflate_del), inflater_(nullptr, &nghttp2_hd_inflate_del) {
  nghttp2_hd_deflater* deflater = nullptr;
  if (nghttp2_hd_deflate_new(&deflater, 4096) != 0) throw std::bad_alloc();
  deflater_.reset(deflater);
  nghttp2_hd_inflater* inflater = nullptr;
  if (nghttp2_hd_inflate_new(&inflater) != 0) throw std::bad_alloc();
  inflater_.reset(inflater);
}

std::string FramePeer::block(const Fields& fields) {
  std::vector<nghttp2_nv> list;
  for (const auto& [name, value] : fields) {
    list.push_back({raw(name), raw(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  std::string bytes(nghttp2_hd_deflate_bound(deflater_.get(), list.data(), list.size()), '\0');
  const ssize_t size =
      nghttp2_hd_deflate_hd(deflater_.get(), raw(bytes), bytes.size(), list.data(), list.size());
  if (size < 0) throw std::runtime_error("the fields cannot be encoded");
  bytes.resize(static_cast<std::size_t>(size));
  return bytes;
}

std::string FramePeer::headers(std::uint32_t id, const Fields& fields, std::uint8_t flags) {
  const std::string whole = block(fields);
  std::string_view rest = whole;
  std::string bytes;
  Type type = Type::headers;
  for (; rest.size() > max_payload; rest.remove_prefix(max_payload)) {
    bytes += frame(std::exchange(type, Type::continuation), std::exchange(flags, 0), id,
                   rest.substr(0, max_payload));
  }
  return bytes + frame(type, flags | end_headers, id, rest);
}

Frames FramePeer::parse(std::string_view input) {
  input_ += input;
  std::string_view rest = input_;
  if (rest.starts_with(preface)) rest.remove_prefix(preface.size());
  Frames frames;
  while (rest.size() >= header_size && rest.size() - header_size >= number_of(rest.substr(0, 3))) {
    Frame next{.type = static_cast<Type>(rest[3]),
               .flags = static_cast<std::uint8_t>(rest[4]),
               .id = number_of(rest.substr(5, 4)),
               .payload = std::string(rest.substr(header_size, number_of(rest.substr(0, 3))))};
    rest.remove_prefix(header_size + next.payload.size());
    if (next.type == Type::continuation) {
      unfinished_.payload += next.payload;
      unfinished_.flags |= next.flags;
      next = unfinished_;
    }
    if (next.type == Type::headers && !next.has(end_headers)) {
      unfinished_ = std::move(next);
      continue;
    }
    if (next.type == Type::headers) next.fields = decode(next.payload);
    frames.push_back(std::move(next));
  }
  input_.erase(0, input_.size() - rest.size());
  return frames;
}

Fields FramePeer::decode(std::string_view block) {
  Fields fields;
  for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
    nghttp2_nv field{};
    const ssize_t used =
        nghttp2_hd_inflate_hd2(inflater_.get(), &field, &flags, raw(block), block.size(), 1);
    if (used < 0) throw std::runtime_error("a block of fields cannot be decoded");
    block.remove_prefix(static_cast<std::size_t>(used));
    if ((flags & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
    fields.emplace_back(std::string(field.name, field.name + field.namelen),
                        std::string(field.value, field.value + field.valuelen));
  }
  nghttp2_hd_inflate_end_headers(inflater_.get());
  return fields;
}

}  // namespace seine::test::h2
