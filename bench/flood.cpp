// What a connection that floods does to the round trips of its neighbours on the same loop.
//
//     ./dev bench flood [ROUNDS [MILLISECONDS]]
//
// A connection gets at most 16 reads of 64 KiB in a turn: its share, of 1 MiB. A request that has
// just missed the loop's wait is read in the next turn, and answered at the end of that, so it
// waits for two shares, or on io_uring for more if very many ask at once. The last column is what
// the flood added to the p99, in the mean time of a share. That can be above two, since the p99
// meets the slowest shares.
//
// The server has one CPU, and this program another. Requests leave by the clock, as long as a
// neighbour is free, and the kernel notes when a reply arrives. So the time that this program
// spends on the flood is not counted.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <deque>

#include "support/client.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
/// That of the kernel's time stamps.
using Clock = std::chrono::system_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

constexpr double mebibyte = 1 << 20;
constexpr double share = 16 * (64 << 10);
constexpr std::size_t neighbour_count = 64;
constexpr std::size_t request_size = 64;
constexpr auto request_interval = 250us;
/// A flood ends after its round or after this much, whichever comes first.
constexpr std::size_t max_bytes = std::size_t{8} << 30;

enum class Flood { none, reading, deaf };

struct Condition {
  const char* name;
  Flood flood;
};

constexpr std::array conditions{Condition{"alone", Flood::none},
                                Condition{"flood that reads", Flood::reading},
                                Condition{"flood that does not read", Flood::deaf}};

/// Sends short frames, which cost a decoder most, as fast as the server takes them.
class Flooder {
 public:
  Flooder(const Contender& server, Flood flood) : socket_(connect_to(server)), flood_(flood) {}

  void step() {
    static const std::string chunk = frames(16 << 10, 16);
    if (flood_ == Flood::none) return;
    if (flood_ == Flood::reading) echoed_ += discard_some(socket_, max_bytes, MSG_DONTWAIT);
    if (sent_ >= max_bytes) return;
    const std::string_view rest = std::string_view(chunk).substr(sent_ % chunk.size());
    const ssize_t count =
        ::send(socket_.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0 || errno != EAGAIN) sent_ += static_cast<std::size_t>(check(count, "send"));
  }

  /// What has come back, or if it does not read, what the server and the sockets have taken.
  [[nodiscard]] double bytes() const {
    return static_cast<double>(flood_ == Flood::reading ? echoed_ : sent_);
  }

 private:
  Descriptor socket_;
  Flood flood_;
  std::size_t sent_ = 0;
  std::size_t echoed_ = 0;
};

/// When the reply arrived, if it has.
std::optional<Clock::time_point> take_reply(const Descriptor& socket) {
  std::array<char, request_size> reply{};
  iovec piece{.iov_base = reply.data(), .iov_len = reply.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> control{};
  msghdr message{};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  const ssize_t count = ::recvmsg(socket.get(), &message, MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) return std::nullopt;
  if (check(count, "recvmsg") != request_size) throw std::runtime_error("a reply was cut short");
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  // The kernel starts to stamp packets a moment after it is first asked to.
  if (!header) return Clock::now();
  timespec time{};
  std::memcpy(&time, CMSG_DATA(header), sizeof time);
  return Clock::time_point(std::chrono::seconds(time.tv_sec) +
                           std::chrono::nanoseconds(time.tv_nsec));
}

struct Sample {
  double p50 = 0;
  double p99 = 0;
  double flooded_bytes = 0;
  /// The server's CPU time for each share of the flood.
  double share_time = 0;
  double busy = 0;
};

Sample measure(const Contender& server, const std::vector<Descriptor>& neighbours, Flood flood,
               Clock::duration span) {
  static const std::string request = frames(1, request_size);
  Flooder flooder(server, flood);
  const double cpu_before = server.process->cpu_seconds();
  const Clock::time_point start = Clock::now();
  // The neighbours take turns, so the oldest of these is that of the next reply.
  std::deque<Clock::time_point> unanswered;
  std::vector<double> times;
  for (Clock::time_point due = start; due < start + span || !unanswered.empty();) {
    const Clock::time_point now = Clock::now();
    if (now > start + span + 1ms * patience_ms) throw std::runtime_error("a reply did not come");
    if (due <= now && due < start + span && unanswered.size() < neighbours.size()) {
      send_all(neighbours[(times.size() + unanswered.size()) % neighbours.size()], request);
      unanswered.push_back(now);
      due += request_interval;
    }
    while (!unanswered.empty()) {
      const auto arrival = take_reply(neighbours[times.size() % neighbours.size()]);
      if (!arrival) break;
      times.push_back(Microseconds(*arrival - unanswered.front()).count());
      unanswered.pop_front();
    }
    flooder.step();
  }
  const double cpu_time = (server.process->cpu_seconds() - cpu_before) * 1e6;
  const double p50 = median(times);
  return {.p50 = p50,
          .p99 = times[times.size() * 99 / 100],
          .flooded_bytes = flooder.bytes(),
          .share_time = cpu_time * share / std::max(flooder.bytes(), 1.0),
          .busy = cpu_time / Microseconds(Clock::now() - start).count()};
}

double median_of(const std::vector<Sample>& samples, double Sample::* field) {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), field);
  return median(values);
}

void compare(const Contender& server, std::size_t rounds, Clock::duration span) {
  std::vector<Descriptor> neighbours;
  while (neighbours.size() < neighbour_count) {
    set_option(neighbours.emplace_back(connect_to(server)), SOL_SOCKET, SO_TIMESTAMPNS, 1);
  }
  measure(server, neighbours, Flood::reading, span);
  std::array<std::vector<Sample>, conditions.size()> all;
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < conditions.size(); ++turn) {
      const std::size_t i = (round + turn) % conditions.size();
      all[i].push_back(measure(server, neighbours, conditions[i].flood, span));
    }
  }

  std::printf("\n%-26s %7s %7s %8s %5s %10s %9s %7s\n", server.name.c_str(), "p50 us", "p99 us",
              "x alone", "busy", "flood MiB", "share us", "shares");
  const double alone = median_of(all[0], &Sample::p99);
  for (std::size_t i = 0; i < conditions.size(); ++i) {
    const double p99 = median_of(all[i], &Sample::p99);
    std::printf("%-26s %7.0f %7.0f %8.1f %4.0f%% %10.0f", conditions[i].name,
                median_of(all[i], &Sample::p50), p99, p99 / alone,
                100 * median_of(all[i], &Sample::busy),
                median_of(all[i], &Sample::flooded_bytes) / mebibyte);
    if (conditions[i].flood == Flood::reading) {
      const double share_time = median_of(all[i], &Sample::share_time);
      std::printf(" %9.0f %7.2f", share_time, (p99 - alone) / share_time);
    }
    std::puts("");
  }
  std::fflush(stdout);
}

void run(int argc, char** argv) {
  const char* usage = "flood [ROUNDS [MILLISECONDS]]";
  const std::size_t rounds = argc > 1 ? parse_count(argv[1], "ROUNDS", 99, usage) : 7;
  const std::chrono::milliseconds span(
      argc > 2 ? parse_count(argv[2], "MILLISECONDS", 10'000, usage) : 250);
  const Cpus cpus = take_cpus();
  std::printf("medians of %zu rounds of %lld ms; %zu neighbours send %lld requests a second\n",
              rounds, static_cast<long long>(span.count()), neighbour_count,
              static_cast<long long>(1s / request_interval));
  for (const char* name : {"echo_server", "frame_server"}) {
    bool has_started = false;
    for (const char* transport : transports) {
      if (const auto server = start_example(name, transport, {}, cpus.server)) {
        compare(*server, rounds, span);
        has_started = true;
      }
    }
    if (!has_started) throw std::runtime_error(std::string(name) + " did not start");
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  bench::run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "flood: %s\n", error.what());
  return 1;
}
