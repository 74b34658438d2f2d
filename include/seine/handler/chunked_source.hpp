#pragma once

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <optional>
#include <utility>

#include "seine/buffer/buffer.hpp"
#include "seine/channel/file_region.hpp"
#include "seine/loop/future.hpp"

#pragma GCC visibility push(default)

namespace seine {

/// What a `ChunkedSource` answers when it is pulled: bytes, its end, or "nothing yet".
///
///     return rows.done() ? Chunk::last() : Chunk(rows.next_page());
///
/// It owns its bytes. A source fails with an error in place of a chunk. One thread at a time.
class Chunk {
 public:
  /// More will follow. Empty bytes fail the write with `Errc::no_progress`.
  ///@{
  Chunk(Bytes data) noexcept : data_(std::move(data)) {}
  Chunk(Buffer data) noexcept : data_(data.freeze()) {}
  ///@}

  /// The end, with or without final bytes.
  static Chunk last(Bytes data = {}) noexcept {
    Chunk chunk(std::move(data));
    chunk.is_last_ = true;
    return chunk;
  }

  /// Pull again when `ready` has succeeded, which any thread may bring about. If it fails, or its
  /// promise is dropped, so does the write.
  static Chunk not_yet(Future<void> ready) noexcept {
    Chunk chunk = Bytes();
    chunk.ready_ = std::move(ready);
    return chunk;
  }

 private:
  friend class ChunkedWriteHandler;

  Bytes data_;
  std::optional<Future<void>> ready_;
  bool is_last_ = false;
};

/// A message that stands for more bytes than should be in memory at once. A `ChunkedWriteHandler`
/// pulls them as the peer takes them.
///
///     ctx.write(ChunkedSource([rows = query()](std::size_t size) mutable {
///       return rows.done() ? Chunk::last() : Chunk(rows.next(size));
///     }));
///
/// It is pulled on the channel's loop, and destroyed when it has ended or its write has failed. A
/// file or a stream waits for the disk on that loop. Move-only; one thread at a time.
class ChunkedSource {
 public:
  /// Gives the next chunk, which should have about `size` bytes. An error or a throw fails the
  /// write and closes the channel.
  using Pull = Callback<Result<Chunk>(std::size_t size)>;

  /// Throws `Errc::invalid_argument` if `pull` is empty.
  explicit ChunkedSource(Pull pull);

  /// Copies the region. If the file shrinks, the write fails with `Errc::file_truncated`.
  explicit ChunkedSource(FileRegion region);

  /// Copies the stream to its end. One that has failed, or could not be opened, fails the write.
  /// Throws `Errc::invalid_argument` if it is null.
  explicit ChunkedSource(std::unique_ptr<std::istream> stream);

 private:
  friend class ChunkedWriteHandler;

  Pull pull_;
};

}  // namespace seine

#pragma GCC visibility pop
