#include "field_decoder.hpp"

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <cstring>
#include <new>

#include "peer_guard.hpp"
#include "pool_memory.hpp"

namespace seine::http2::detail {
namespace {

/// Not const, since nghttp2 keeps a pointer to it. Nothing writes it.
constinit nghttp2_mem pooled_memory{
    .mem_user_data = nullptr,
    .malloc = [](std::size_t size, void*) { return pool_malloc(size); },
    .free = [](void* memory, void*) { pool_free(memory); },
    .calloc =
        [](std::size_t count, std::size_t size, void*) {
          const bool fits = size == 0 || count <= SIZE_MAX / size;
          void* const memory = fits ? pool_malloc(count * size) : nullptr;
          return memory ? std::memset(memory, 0, count * size) : nullptr;
        },
    .realloc = [](void* memory, std::size_t size, void*) { return pool_realloc(memory, size); }};

std::string_view text_of(const std::uint8_t* data, std::size_t size) noexcept {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

void FieldDecoder::Delete::operator()(nghttp2_hd_inflater* inflater) const noexcept {
  nghttp2_hd_inflate_del(inflater);
}

FieldDecoder::FieldDecoder() {
  nghttp2_hd_inflater* made = nullptr;
  if (nghttp2_hd_inflate_new2(&made, &pooled_memory) != 0) throw std::bad_alloc();
  inflater_.reset(made);
}

std::optional<http::Field> FieldDecoder::next(Bytes& fragment, bool ends_block) {
  nghttp2_nv field;
  int flags = 0;
  const ssize_t used = nghttp2_hd_inflate_hd2(
      inflater_.get(), &field, &flags, reinterpret_cast<const std::uint8_t*>(fragment.data()),
      fragment.size(), ends_block ? 1 : 0);
  if (used == NGHTTP2_ERR_NOMEM) throw std::bad_alloc();
  if (used < 0) {
    throw Violation{ErrorCode::compression_error,
                    "a block of fields does not decode, or has one of more than 64 KiB"};
  }
  fragment.skip(static_cast<std::size_t>(used));
  if ((flags & NGHTTP2_HD_INFLATE_EMIT) != 0) {
    return http::Field{.name = text_of(field.name, field.namelen),
                       .value = text_of(field.value, field.valuelen)};
  }
  if (ends_block) nghttp2_hd_inflate_end_headers(inflater_.get());
  return std::nullopt;
}

}  // namespace seine::http2::detail
