#include "io/uring/buffer_ring.hpp"

#include <sys/mman.h>

#include "io/posix/system_error.hpp"
#include "io/received.hpp"

namespace seine::io {

void BufferRing::Unmap::operator()(Shared* shared) const noexcept {
  ::munmap(shared, sizeof(Shared));
}

Result<std::unique_ptr<BufferRing>> BufferRing::create(Ring& ring) {
  // Shared, so that a fork cannot part our page from the one that the kernel has pinned.
  void* memory =
      ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return system_failure("mmap");
  std::unique_ptr<BufferRing> buffers(new BufferRing(static_cast<Shared*>(memory)));

  io_uring_buf_reg registration{};
  registration.ring_addr = reinterpret_cast<std::uintptr_t>(memory);
  registration.ring_entries = slot_count;
  registration.bgid = group;
  const int status = io_uring_register_buf_ring(ring.native(), &registration, 0);
  if (status < 0) return system_failure("io_uring_register_buf_ring", -status);
  return buffers;
}

Bytes BufferRing::take(const io_uring_cqe& completion, std::size_t count) {
  const auto slot = static_cast<std::uint16_t>(completion.flags >> IORING_CQE_BUFFER_SHIFT);
  Bytes data = take_received(blocks_[slot], count);
  provide(slot);
  return data;
}

void BufferRing::fill_all() {
  filled_ = true;
  for (std::uint16_t slot = 0; slot < slot_count; ++slot) provide(slot);
}

void BufferRing::provide(std::uint16_t slot) {
  io_uring_buf& entry = shared_->entries[tail_ % slot_count];
  entry.addr = reinterpret_cast<std::uintptr_t>(blocks_[slot].prepare(slot_size).data());
  entry.len = slot_size;
  entry.bid = slot;
  // The ring's tail overlays the first entry's reserved field.
  __atomic_store_n(&shared_->entries[0].resv, ++tail_, __ATOMIC_RELEASE);
}

}  // namespace seine::io
