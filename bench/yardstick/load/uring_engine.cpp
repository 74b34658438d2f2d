#include <liburing.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "engine.hpp"
#include "failure.hpp"

namespace load {
namespace {

/// One multishot receive for each connection, into shared buffers. A send completes only to fail.
class UringEngine final : public Engine {
 public:
  explicit UringEngine(std::size_t reply_size)
      : buffer_size_(std::min<std::size_t>(reply_size, 64 << 10) / 64 * 64 + 64),
        buffer_count_(std::bit_floor(
            std::clamp(static_cast<unsigned>((512 << 10) / buffer_size_), 16U, max_buffers))),
        memory_(buffer_size_ * buffer_count_) {}

  ~UringEngine() override {
    if (has_ring_) io_uring_queue_exit(&ring_);
    if (slots_ != MAP_FAILED) munmap(slots_, slots_size);
  }

  [[nodiscard]] bool open(unsigned connections) {
    io_uring_params params{};
    params.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                   IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE;
    params.cq_entries = 4096;
    has_ring_ = io_uring_queue_init_params(256, &ring_, &params) == 0;
    if (!has_ring_ || io_uring_register_files_sparse(&ring_, connections) < 0) return false;
    io_uring_register_ring_fd(&ring_);

    slots_ = mmap(nullptr, slots_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots_ == MAP_FAILED) fail("mmap", errno);
    io_uring_buf_reg registration{};
    registration.ring_addr = reinterpret_cast<std::uintptr_t>(slots_);
    registration.ring_entries = buffer_count_;
    if (io_uring_register_buf_ring(&ring_, &registration, 0) < 0) return false;
    for (unsigned id = 0; id < buffer_count_; ++id) provide(id);
    return true;
  }

  [[nodiscard]] const char* name() const override { return "uring"; }

  void add(Connection& connection) override {
    const int result = io_uring_register_files_update(&ring_, connection.id, &connection.fd, 1);
    if (result < 0) fail("io_uring_register_files_update", -result);
    receive(connection);
  }

  void send(Connection& connection, std::string_view data) override {
    io_uring_sqe* sqe = next_sqe();
    io_uring_prep_send(sqe, static_cast<int>(connection.id), data.data(), data.size(), MSG_WAITALL);
    sqe->flags = IOSQE_FIXED_FILE | IOSQE_CQE_SKIP_SUCCESS;
    io_uring_sqe_set_data(sqe, nullptr);
  }

  bool poll(Receiver& receiver) override {
    const bool has_work = io_uring_sq_ready(&ring_) != 0 || io_uring_cq_ready(&ring_) != 0 ||
                          IO_URING_READ_ONCE(*ring_.sq.kflags) != 0;
    if (!has_work) return false;
    io_uring_submit_and_get_events(&ring_);
    unsigned head = 0;
    unsigned count = 0;
    io_uring_cqe* cqe = nullptr;
    io_uring_for_each_cqe(&ring_, head, cqe) {
      complete(*cqe, receiver);
      ++count;
    }
    io_uring_cq_advance(&ring_, count);
    return true;
  }

 private:
  static constexpr unsigned max_buffers = 256;
  static constexpr std::size_t slots_size = max_buffers * sizeof(io_uring_buf);

  void complete(const io_uring_cqe& cqe, Receiver& receiver) {
    auto* connection = static_cast<Connection*>(io_uring_cqe_get_data(&cqe));
    if (connection == nullptr) fail("send", cqe.res < 0 ? -cqe.res : EPIPE);
    if (cqe.res == 0) fail("the server closed a connection");
    if (cqe.res < 0 && cqe.res != -ENOBUFS) fail("recv", -cqe.res);
    if ((cqe.flags & IORING_CQE_F_MORE) == 0) receive(*connection);
    if (cqe.res < 0) return;
    const unsigned id = cqe.flags >> IORING_CQE_BUFFER_SHIFT;
    receiver.on_data(*connection, {&memory_[id * buffer_size_], static_cast<std::size_t>(cqe.res)});
    provide(id);
  }

  io_uring_sqe* next_sqe() {
    if (io_uring_sq_space_left(&ring_) == 0) io_uring_submit(&ring_);
    io_uring_sqe* sqe = io_uring_get_sqe(&ring_);
    if (sqe == nullptr) fail("io_uring takes no more submissions");
    return sqe;
  }

  void receive(Connection& connection) {
    io_uring_sqe* sqe = next_sqe();
    io_uring_prep_recv_multishot(sqe, static_cast<int>(connection.id), nullptr, 0, 0);
    sqe->flags = IOSQE_FIXED_FILE | IOSQE_BUFFER_SELECT;
    sqe->buf_group = 0;
    io_uring_sqe_set_data(sqe, &connection);
  }

  // Avoids io_uring_buf_ring_add(): some kernel headers give `bufs` a wrong offset in C++.
  void provide(unsigned id) {
    auto* ring = static_cast<io_uring_buf_ring*>(slots_);
    io_uring_buf& slot = static_cast<io_uring_buf*>(slots_)[ring->tail & (buffer_count_ - 1)];
    slot.addr = reinterpret_cast<std::uintptr_t>(&memory_[id * buffer_size_]);
    slot.len = static_cast<std::uint32_t>(buffer_size_);
    slot.bid = static_cast<std::uint16_t>(id);
    io_uring_buf_ring_advance(ring, 1);
  }

  std::size_t buffer_size_;
  unsigned buffer_count_;
  std::vector<char> memory_;
  io_uring ring_{};
  bool has_ring_ = false;
  void* slots_ = MAP_FAILED;
};

}  // namespace

std::unique_ptr<Engine> make_uring_engine(unsigned connections, std::size_t reply_size) {
  auto engine = std::make_unique<UringEngine>(reply_size);
  if (!engine->open(connections)) return nullptr;
  return engine;
}

}  // namespace load
