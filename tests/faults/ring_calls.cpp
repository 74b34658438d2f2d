// The calls into liburing that can be made to fail, and the requests that they submit.

#if SEINE_HAS_IO_URING

#include <liburing.h>
#include <poll.h>

#include <array>
#include <span>

#include "faults/injector.hpp"

#define SEINE_FAIL_AS(name) \
  if (const int error = injector::error_for({name, __builtin_return_address(0)})) return -error

namespace seine::test {
namespace {

/// A request whose result is replaced. Until then, the address of this is its `user_data`.
struct Doomed {
  std::uint64_t user_data;
  int error;
};

std::string_view name_of(const io_uring_sqe& request) {
  switch (request.opcode) {
    case IORING_OP_RECV:
      return "request:recv";
    case IORING_OP_SEND:
      return "request:send";
    case IORING_OP_SENDMSG:
      return "request:sendmsg";
    case IORING_OP_POLL_ADD:
      return "request:poll";
    case IORING_OP_ASYNC_CANCEL:
      return "request:cancel";
    case IORING_OP_CLOSE:
      return "request:close";
    default:
      return "request:unknown";
  }
}

void doom(io_uring_sqe& request, Doomed& record) {
  // A close that fails has closed. Those two errors say that a cancel's target ends by itself.
  const bool takes_effect =
      request.opcode == IORING_OP_CLOSE || (request.opcode == IORING_OP_ASYNC_CANCEL &&
                                            (record.error == ENOENT || record.error == EALREADY));
  if (!takes_effect) io_uring_prep_nop(&request);
  request.flags = 0;
  request.user_data = reinterpret_cast<std::uintptr_t>(&record);
}

/// A no-op, a cancel and the close of a socket complete within the call that submits them.
template <class Submit>
int submit_with_faults(io_uring& ring, Submit submit) {
  std::array<Doomed, 32> doomed{};
  std::size_t count = 0;
  for (unsigned at = ring.sq.sqe_head; at != ring.sq.sqe_tail; ++at) {
    io_uring_sqe& request = ring.sq.sqes[at & ring.sq.ring_mask];
    if (const int error = injector::error_for({name_of(request)}))
      doom(request, doomed.at(count++) = {.user_data = request.user_data, .error = error});
  }
  const int result = submit();
  for (unsigned at = *ring.cq.khead; at != *ring.cq.ktail; ++at) {
    io_uring_cqe& completion = ring.cq.cqes[at & ring.cq.ring_mask];
    for (const Doomed& record : std::span(doomed).first(count)) {
      if (completion.user_data != reinterpret_cast<std::uintptr_t>(&record)) continue;
      completion.user_data = record.user_data;
      completion.res = -record.error;
    }
  }
  return result;
}

/// The kernel frees a ring some time after its close, and counts it as locked memory until then.
template <class Call>
int outwait_memory_limit(Call call) {
  int result = call();
  for (int tries = 0; result == -ENOMEM && tries < 1000; ++tries) {
    ::poll(nullptr, 0, 10);
    result = call();
  }
  return result;
}

}  // namespace

SEINE_WRAP(io_uring_queue_init_params, int, (unsigned, io_uring* ring, io_uring_params* wanted)) {
  SEINE_FAIL_AS("io_uring_queue_init_params");
  wanted->cq_entries = 128;
  return outwait_memory_limit(
      [&] { return real_io_uring_queue_init_params(injector::ring_entries, ring, wanted); });
}

SEINE_WRAP(io_uring_register_buf_ring, int, (io_uring * ring, io_uring_buf_reg* what, unsigned f)) {
  SEINE_FAIL_AS("io_uring_register_buf_ring");
  return outwait_memory_limit([&] { return real_io_uring_register_buf_ring(ring, what, f); });
}

SEINE_WRAP(io_uring_register, int, (unsigned ring, unsigned what, const void* data, unsigned n)) {
  SEINE_FAIL_AS("io_uring_register");
  return real_io_uring_register(ring, what, data, n);
}

SEINE_WRAP(io_uring_enter, int,
           (unsigned ring, unsigned count, unsigned least, unsigned flags, sigset_t* mask)) {
  SEINE_FAIL_AS("io_uring_enter");
  return real_io_uring_enter(ring, count, least, flags, mask);
}

SEINE_WRAP(io_uring_submit, int, (io_uring * ring)) {
  SEINE_FAIL_AS("io_uring_submit");
  return submit_with_faults(*ring, [&] { return real_io_uring_submit(ring); });
}

SEINE_WRAP(io_uring_submit_and_get_events, int, (io_uring * ring)) {
  SEINE_FAIL_AS("io_uring_submit_and_get_events");
  return submit_with_faults(*ring, [&] { return real_io_uring_submit_and_get_events(ring); });
}

SEINE_WRAP(io_uring_submit_and_wait, int, (io_uring * ring, unsigned least)) {
  SEINE_FAIL_AS("io_uring_submit_and_wait");
  return submit_with_faults(*ring, [&] { return real_io_uring_submit_and_wait(ring, least); });
}

SEINE_WRAP(io_uring_submit_and_wait_timeout, int,
           (io_uring * ring, io_uring_cqe** first, unsigned least, __kernel_timespec* span,
            sigset_t* mask)) {
  SEINE_FAIL_AS("io_uring_submit_and_wait_timeout");
  return submit_with_faults(
      *ring, [&] { return real_io_uring_submit_and_wait_timeout(ring, first, least, span, mask); });
}

}  // namespace seine::test

#endif
