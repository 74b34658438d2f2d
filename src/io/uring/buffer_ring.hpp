#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "io/uring/ring.hpp"
#include "seine/buffer/buffer.hpp"

namespace seine::io {

/// The blocks that the kernel picks from when it receives. A slot is never lent: it is filled again
/// before its bytes are passed on, so no handler can starve the other connections of buffers.
class BufferRing {
 public:
  static constexpr std::uint16_t group = 0;
  static constexpr std::uint16_t most_slots = 256;
  static constexpr std::uint32_t slot_size = 32U << 10;

  /// It must outlive every receive on `ring`.
  static Result<std::unique_ptr<BufferRing>> create(Ring& ring);

  /// Gives the kernel the blocks that it lacks: at first all, so that a loop that only accepts
  /// never pays for them. Says whether it has any.
  bool fill() noexcept { return missing_count_ == 0 || fill_missing(); }

  /// Adds slots for the next `fill`, up to `most_slots`. The kernel takes them in turn, so the
  /// fewer there are, the more of them are in the cache.
  void grow() noexcept;

  [[nodiscard]] std::size_t provided_bytes() const noexcept {
    return static_cast<std::size_t>(slot_count_ - missing_count_) * slot_size;
  }

  /// The `count` bytes in the block that `completion` names.
  Bytes take(const io_uring_cqe& completion, std::size_t count);

 private:
  /// As the kernel reads it. `io_uring_buf_ring` has another layout in C++ with some headers.
  struct alignas(4096) Shared {
    std::array<io_uring_buf, most_slots> entries;
  };
  struct Unmap {
    void operator()(Shared* shared) const noexcept;
  };

  BufferRing() noexcept { grow(); }

  bool fill_missing() noexcept;
  void provide_last_missing();

  std::unique_ptr<Shared, Unmap> shared_;
  std::uint16_t tail_ = 0;
  std::uint16_t slot_count_ = 0;
  std::uint16_t missing_count_ = 0;
  /// The slots that the kernel does not have.
  std::array<std::uint16_t, most_slots> missing_;
  std::array<Buffer, most_slots> blocks_;
};

}  // namespace seine::io
