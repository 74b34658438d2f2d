#pragma once

// The most that each hot path may cost once it is warm. To see what they cost now:
//
//     ./dev test release -L budgets -V | grep costs

#include <climits>

namespace seine::test {

/// What a server does for one operation, from one sleep of its loop to the next.
struct Cost {
  /// With the loop's waits, and each call that enters a ring.
  unsigned system_calls = 0;
  /// Requests in io_uring's ring.
  unsigned submissions = 0;
  /// From the heap, also by OpenSSL. A block that the pool has is none.
  unsigned allocations = 0;
  /// Mutexes and read-write locks that are taken, also by OpenSSL.
  unsigned locks = 0;
};

struct Budget {
  Cost epoll;
  Cost io_uring;
};

namespace budget {

/// Counted on the example servers, in tests/examples/allocation_test.cpp.
constexpr unsigned elsewhere = UINT_MAX;

// clang-format off
//                                        epoll                           io_uring
//                                        calls  ring       heap locks    calls  ring       heap locks
constexpr Budget echo                    {{   3,    0, elsewhere,    0}, {   2,    1, elsewhere,    0}};
constexpr Budget echo_on_16_connections  {{  33,    0,         0,    0}, {   2,   16,         0,    0}};
constexpr Budget pipeline_of_64_frames   {{   3,    0, elsewhere,    0}, {   2,    1, elsewhere,    0}};
constexpr Budget pipeline_of_16_requests {{   3,    0,         0,    0}, {   2,    1,         0,    0}};
constexpr Budget accept_echo_close       {{  12,    0,         3,    0}, {   8,    4,         3,    0}};
constexpr Budget batch_of_16_streams     {{   3,    0,         0,    0}, {   2,    1,         0,    0}};
constexpr Budget tls_request             {{   3,    0,         6,    0}, {   2,    1,         6,    0}};
constexpr Budget websocket_message       {{   3,    0,         0,    0}, {   2,    1,         0,    0}};
constexpr Budget broadcast_to_16         {{  18,    0,         0,    1}, {   2,   16,         0,    1}};
constexpr Budget echo_of_16_datagrams    {{   3,    0, elsewhere,    0}, {   4,    1, elsewhere,    0}};
constexpr Budget batch_of_200_tasks      {{   5,    0,         0,    0}, {   5,    0,         0,    0}};
constexpr Budget timer_arm_cancel        {{   0,    0,         0,    0}, {   0,    0,         0,    0}};
constexpr Budget schedule_cancel         {{   0,    0,         1,    1}, {   0,    0,         1,    1}};
constexpr Budget idle_hour               {{   0,    0,         0,    0}, {   0,    0,         0,    0}};
// clang-format on

/// The shares of 16 reads that a flood may get while its neighbours wait for their replies.
constexpr unsigned shares_of_a_flood = 2;
/// Newer kernels hand over only some completions of receives in a turn, and the flood has a share
/// of each. This allows for 20 a turn. Linux 7.3 needs 4 shares.
constexpr unsigned shares_beside_100_on_io_uring = 6;

}  // namespace budget
}  // namespace seine::test
