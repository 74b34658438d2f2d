#pragma once

#include <memory>
#include <optional>

#include "seine/buffer/bytes.hpp"
#include "seine/http/headers.hpp"

struct nghttp2_hd_inflater;

namespace seine::http2::detail {

/// The receiving half of HPACK, which is nghttp2's. It checks neither names nor values.
class FieldDecoder {
 public:
  FieldDecoder();

  /// Consumes the next field from a fragment of a block, or the rest if that holds no whole one.
  /// The field lasts until the next call, and as long as the fragment. Throws a `Violation`.
  std::optional<http::Field> next(Bytes& fragment, bool ends_block);

 private:
  struct Delete {
    void operator()(nghttp2_hd_inflater* inflater) const noexcept;
  };

  std::unique_ptr<nghttp2_hd_inflater, Delete> inflater_;
};

}  // namespace seine::http2::detail
