#include "io/uring/buffer_ring.hpp"

#include <sys/mman.h>

#include <new>

#include "io/native/system_error.hpp"
#include "io/received.hpp"

namespace seine::io {

void BufferRing::Unmap::operator()(Shared* shared) const noexcept {
  ::munmap(shared, sizeof(Shared));
}

void BufferRing::grow() noexcept {
  constexpr int step = 8;
  for (int added = 0; added < step && slot_count_ < most_slots; ++added) {
    missing_[missing_count_++] = slot_count_++;
  }
}

Result<std::unique_ptr<BufferRing>> BufferRing::create(Ring& ring) {
  std::unique_ptr<BufferRing> buffers(new BufferRing);
  // Shared, so that a fork cannot part our page from the one that the kernel has pinned.
  void* memory =
      ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return system_failure("mmap");
  buffers->shared_.reset(static_cast<Shared*>(memory));

  io_uring_buf_reg registration{};
  registration.ring_addr = reinterpret_cast<std::uintptr_t>(memory);
  registration.ring_entries = most_slots;
  registration.bgid = group;
  const int status = io_uring_register_buf_ring(ring.native(), &registration, 0);
  if (status < 0) return system_failure("io_uring_register_buf_ring", -status);
  return buffers;
}

Bytes BufferRing::take(const io_uring_cqe& completion, std::size_t count) {
  const auto slot = static_cast<std::uint16_t>(completion.flags >> IORING_CQE_BUFFER_SHIFT);
  // Noted first, since taking the bytes may throw.
  missing_[missing_count_++] = slot;
  Bytes data = take_received(blocks_[slot], count);
  fill_missing();
  return data;
}

bool BufferRing::fill_missing() noexcept try {
  while (missing_count_ > 0) provide_last_missing();
  return true;
} catch (const std::bad_alloc&) {
  // Fewer blocks only make receives end sooner.
  return missing_count_ < slot_count_;
}

void BufferRing::provide_last_missing() {
  const std::uint16_t slot = missing_[missing_count_ - 1];
  io_uring_buf& entry = shared_->entries[tail_ % most_slots];
  entry.addr = reinterpret_cast<std::uintptr_t>(blocks_[slot].prepare(slot_size).data());
  entry.len = slot_size;
  entry.bid = slot;
  --missing_count_;
  // The ring's tail overlays the first entry's reserved field.
  __atomic_store_n(&shared_->entries[0].resv, ++tail_, __ATOMIC_RELEASE);
}

}  // namespace seine::io
