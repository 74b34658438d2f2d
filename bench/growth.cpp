// How the cost of an operation grows with the load, and whether memory returns after a burst.
//
//     ./dev bench growth [ROUNDS [MILLISECONDS]]
//
// A cost is CPU time, in the kernel too: that of an example server on another CPU, or for timers
// and handlers, that of this program. Each round measures all three sizes, so that a change in the
// machine's speed hits them alike.

#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <ctime>
#include <deque>
#include <fstream>
#include <functional>
#include <random>
#include <thread>

#include <seine/seine.hpp>

#include "support/client.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Settings {
  std::size_t rounds;
  std::chrono::milliseconds span;
  Cpus cpus;
};

struct Workload {
  /// Does some operations, and says how many.
  std::function<std::size_t()> step;
  /// Whose time counts. Null stands for this program.
  std::shared_ptr<Contender> server = {};
};

double cpu_seconds_of(const Workload& workload) {
  if (workload.server) return workload.server->process->cpu_seconds();
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

double nanoseconds_each(const Workload& workload, Clock::duration span) {
  const double before = cpu_seconds_of(workload);
  std::size_t operations = 0;
  for (const auto end = Clock::now() + span; operations == 0 || Clock::now() < end;) {
    operations += workload.step();
  }
  return (cpu_seconds_of(workload) - before) * 1e9 / static_cast<double>(operations);
}

/// Prints a line for the sizes `n`, 10 `n` and 100 `n`. `work` says how the work of one operation
/// grows from each to the next.
void compare(const Settings& settings, const std::string& name, std::size_t n, const char* work,
             const std::function<Workload(std::size_t size)>& make) {
  const std::array workloads{make(n), make(10 * n), make(100 * n)};
  for (const Workload& workload : workloads) nanoseconds_each(workload, settings.span);
  std::array<std::vector<double>, 3> costs;
  std::array<std::vector<double>, 2> ratios;
  for (std::size_t round = 0; round < settings.rounds; ++round) {
    for (std::size_t turn = 0; turn < costs.size(); ++turn) {
      const std::size_t i = (round + turn) % costs.size();
      costs[i].push_back(nanoseconds_each(workloads[i], settings.span));
    }
    for (std::size_t i = 0; i < 2; ++i) ratios[i].push_back(costs[i + 1].back() / costs[i].back());
  }
  std::printf("%-46s %6zu %9.0f %9.0f %9.0f %7.2f %7.2f  %s\n", name.c_str(), n, median(costs[0]),
              median(costs[1]), median(costs[2]), median(ratios[0]), median(ratios[1]), work);
  std::fflush(stdout);
}

// In this program.

/// Not io_uring: the end of a ring interrupts a later blocking call of the thread that has used it.
seine::LoopOptions own_loop() { return {.transport = seine::Transport::epoll}; }

void compare_timers(const Settings& settings) {
  std::minstd_rand random(std::random_device{}());
  const auto far_off = [&] { return 1h + std::chrono::microseconds(random()); };
  const auto armed_timers = [&](std::size_t count, const seine::EventLoop& owner) {
    auto timers = std::make_shared<std::deque<seine::Timer>>();
    while (timers->size() < count) timers->emplace_back(owner, [] {}).arm(far_off());
    return timers;
  };
  // A loop for each size, or they would share one heap.
  compare(settings, "timers: cancel and arm any of N", 1000, "log N", [&](std::size_t count) {
    const auto own = std::make_shared<seine::ManualLoop>(own_loop());
    return Workload{[&, own, timers = armed_timers(count, *own)] {
      for (int i = 0; i < 1000; ++i) {
        seine::Timer& timer = (*timers)[random() % timers->size()];
        timer.cancel();
        timer.arm(far_off());
      }
      return 1000U;
    }};
  });
  compare(settings, "timers: arm and fire one of N", 1000, "log N", [&](std::size_t count) {
    const auto own = std::make_shared<seine::ManualLoop>(own_loop());
    return Workload{[&, own, timers = armed_timers(count, *own)] {
      const seine::TimePoint now = own->now();
      for (seine::Timer& timer : *timers) timer.arm_at(now - std::chrono::nanoseconds(random()));
      own->run_until([&] { return own->stats().armed_timers == 0; });
      return timers->size();
    }};
  });
}

struct Pass : seine::InboundHandler<int> {
  void channel_read(seine::Context& ctx, int value) override { ctx.fire_channel_read(value + 1); }
};

struct Sink : seine::InboundHandler<int> {
  void channel_read(seine::Context& /*ctx*/, int value) override { last = value; }
  int last = 0;
};

void compare_handlers(const Settings& settings) {
  seine::ManualLoop loop(own_loop());
  const auto open = [&] {
    const auto bootstrap = seine::DatagramBootstrap{}.group(loop).handler([](seine::Pipeline&) {});
    return loop.run_until(bootstrap.bind(Address::parse("127.0.0.1", 0).value()));
  };
  compare(settings, "depth: a message through N handlers", 3, "10", [&](std::size_t depth) {
    seine::Pipeline& pipeline = open().pipeline();
    for (std::size_t i = 1; i < depth; ++i) pipeline.add_last<Pass>();
    return Workload{[&pipeline, &sink = pipeline.add_last<Sink>(), depth] {
      for (int i = 0; i < 1000; ++i) pipeline.fire_channel_read(1);
      if (std::cmp_not_equal(sink.last, depth)) throw std::runtime_error("a message got lost");
      return 1000U;
    }};
  });
  compare(settings, "depth: add N handlers, remove from the head", 3, "10", [&](std::size_t depth) {
    return Workload{[&loop, &pipeline = open().pipeline(), depth] {
      // So many that the turn which destroys the handlers counts for little.
      const std::size_t times = 600 / depth;
      for (std::size_t time = 0; time < times; ++time) {
        for (std::size_t i = 0; i < depth; ++i) pipeline.add_last<Pass>();
        for (std::size_t i = 0; i < depth; ++i) pipeline.remove<Pass>();
      }
      loop.poll();
      return times;
    }};
  });
}

// In the example servers.

using Sockets = std::vector<Descriptor>;

std::shared_ptr<Contender> start(const Settings& settings, const char* name,
                                 const char* transport) {
  auto server = start_example(name, transport, {}, settings.cpus.server);
  if (!server) throw std::runtime_error(std::string(name) + " did not start");
  return std::make_shared<Contender>(std::move(*server));
}

void round_trip(const Descriptor& socket, std::string_view bytes) {
  send_all(socket, bytes);
  discard(socket, bytes.size());
}

/// The servers inherit the limit. Gives the N for which 111 N connections fit, at most 100.
std::size_t allow_connections() {
  rlimit limit{};
  check(::getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  check(::setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
  return std::min<std::size_t>(100, limit.rlim_cur / 120);
}

void compare_connections(const Settings& settings, const char* transport) {
  const std::size_t n = allow_connections();
  const std::string message(64, 'x');
  std::vector<Workload> churn;
  // The connections take turns, `n` at a time, so the batches are the same for each size.
  compare(settings, "connections: an echo on each of N", n, "1", [&](std::size_t count) {
    const auto server = start(settings, "echo_server", transport);
    const auto sockets = std::make_shared<Sockets>();
    while (sockets->size() < count) round_trip(sockets->emplace_back(connect_to(*server)), message);
    const auto connect_once = [&, server, sockets] {
      round_trip(connect_to(*server), message);
      return 1U;
    };
    churn.push_back({connect_once, server});
    const auto echo_on_next = [&, sockets, next = std::size_t{0}]() mutable {
      const auto batch = std::span(*sockets).subspan(next, n);
      next = (next + n) % sockets->size();
      for (const Descriptor& socket : batch) send_all(socket, message);
      for (const Descriptor& socket : batch) discard(socket, message.size());
      return n;
    };
    return Workload{echo_on_next, server};
  });
  compare(settings, "connections: accept, echo, close beside N", n, "1",
          [&, next = churn.begin()](std::size_t /*count*/) mutable { return *next++; });
}

/// Each step sends `request` on one connection, and counts as `operations`.
Workload asking(const std::shared_ptr<Contender>& server, std::string request,
                std::size_t reply_size, std::size_t operations) {
  const auto step = [socket = std::make_shared<Descriptor>(connect_to(*server)),
                     request = std::move(request), reply_size, operations] {
    send_all(*socket, request);
    discard(*socket, reply_size);
    return operations;
  };
  return {step, server};
}

void compare_frames(const Settings& settings, const char* transport) {
  const auto server = start(settings, "frame_server", transport);
  compare(settings, "depth: a batch of N pipelined frames", 100, "10",
          [&](std::size_t count) { return asking(server, frames(count, 32), count * 32, 1); });
  for (const std::size_t n : {100U, 10'000U}) {
    compare(settings, "size: a frame of N bytes", n, "10",
            [&](std::size_t size) { return asking(server, frames(1, size), size, 1); });
  }
}

std::string requests(std::size_t count, std::size_t headers) {
  std::string one = "GET /plaintext HTTP/1.1\r\nHost: bench\r\n";
  for (std::size_t i = 1; i < headers; ++i) {
    one += "X-Field-" + std::to_string(100 + i) + ": a value of middling length\r\n";
  }
  std::string all;
  for (std::size_t i = 0; i < count; ++i) all += one + "\r\n";
  return all;
}

std::size_t size_of_reply(const Contender& server, const std::string& request) {
  const Descriptor socket = connect_to(server);
  send_all(socket, request);
  std::string reply;
  for (char next = 0; !reply.ends_with("World!"); reply += next) {
    if (::recv(socket.get(), &next, 1, 0) != 1) throw std::runtime_error("bad reply: " + reply);
  }
  return reply.size();
}

void compare_http(const Settings& settings, const char* transport) {
  const auto server = start(settings, "http_server", transport);
  const std::size_t reply_size = size_of_reply(*server, requests(1, 100));
  compare(settings, "depth: a batch of N pipelined requests", 10, "10", [&](std::size_t count) {
    return asking(server, requests(count, 1), count * reply_size, 1);
  });
  // Pipelined, or the system calls would hide the parser.
  compare(settings, "headers: a request with N", 1, "10", [&](std::size_t headers) {
    return asking(server, requests(64, headers), 64 * reply_size, 64);
  });
}

// Memory.

double resident_mebibytes(const Contender& server) {
  std::ifstream file("/proc/" + std::to_string(server.process->id()) + "/statm");
  double mapped = 0;
  double resident = 0;
  if (!(file >> mapped >> resident)) throw std::runtime_error(server.name + " has ended");
  return resident * static_cast<double>(::sysconf(_SC_PAGESIZE)) / (1 << 20);
}

/// Its socket holds little of the echo, which so waits in the server.
Descriptor connect_narrowly(const Contender& server) {
  Descriptor socket = open_socket();
  set_option(socket, SOL_SOCKET, SO_RCVBUF, 32 << 10);
  // The server's send buffer starts at a multiple of this.
  set_option(socket, IPPROTO_TCP, TCP_MAXSEG, 1460);
  return connect_to(server, std::move(socket));
}

void report_burst(const Settings& settings, const std::vector<const char*>& usable) {
  constexpr std::size_t connections = 256;
  // Less than the mebibyte at which a server stops reading.
  const std::string burst(768 << 10, 'x');
  // A pool lets go of a block that it has not used for two to four seconds.
  constexpr auto rest = 5s;

  struct Subject {
    std::shared_ptr<Contender> server;
    Sockets sockets = {};
    std::vector<double> readings = {};
  };
  std::vector<Subject> subjects;
  for (const char* transport : usable) {
    Subject& subject = subjects.emplace_back(Subject{start(settings, "echo_server", transport)});
    while (subject.sockets.size() < connections) {
      round_trip(subject.sockets.emplace_back(connect_narrowly(*subject.server)), "x");
    }
    subject.readings.push_back(resident_mebibytes(*subject.server));
    for (const Descriptor& socket : subject.sockets) send_all(socket, burst);
    std::this_thread::sleep_for(200ms);
    subject.readings.push_back(resident_mebibytes(*subject.server));
    for (const Descriptor& socket : subject.sockets) discard(socket, burst.size());
  }
  for (int stage = 0; stage < 2; ++stage) {
    std::this_thread::sleep_for(rest);
    for (Subject& subject : subjects) {
      subject.readings.push_back(resident_mebibytes(*subject.server));
      subject.sockets.clear();
    }
  }

  std::printf("\nRSS in MiB; %zu connections send %zu KiB each before they read\n", connections,
              burst.size() >> 10);
  std::printf("%-24s %10s %10s %10s %18s\n", "", "before", "peak", "5 s later",
              "5 s after closing");
  for (const auto& [server, sockets, rss] : subjects) {
    std::printf("%-24s %10.1f %10.1f %10.1f %18.1f\n", server->name.c_str(), rss[0], rss[1], rss[2],
                rss[3]);
  }
}

void run(int argc, char** argv) {
  const char* usage = "growth [ROUNDS [MILLISECONDS]]";
  const Settings settings{.rounds = argc > 1 ? parse_count(argv[1], "ROUNDS", 99, usage) : 11,
                          .span = std::chrono::milliseconds(
                              argc > 2 ? parse_count(argv[2], "MILLISECONDS", 10'000, usage) : 25),
                          .cpus = take_cpus()};
  std::vector<const char*> usable;
  for (const char* transport : transports) {
    if (start_example("echo_server", transport, {}, settings.cpus.server)) {
      usable.push_back(transport);
    }
  }
  if (usable.empty()) throw std::runtime_error("echo_server did not start");

  std::printf("medians of %zu rounds of %lld ms; x10 and x100 are ratios to the size before\n",
              settings.rounds, static_cast<long long>(settings.span.count()));
  const auto heading = [](const char* title) {
    std::printf("\n%-46s %6s %9s %9s %9s %7s %7s  %s\n", title, "N", "ns at N", "at 10 N",
                "at 100 N", "x10", "x100", "work");
  };
  heading("no sockets");
  compare_timers(settings);
  compare_handlers(settings);
  for (const char* transport : usable) {
    heading(transport);
    compare_connections(settings, transport);
    compare_frames(settings, transport);
    compare_http(settings, transport);
  }
  report_burst(settings, usable);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  bench::run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "growth: %s\n", error.what());
  return 1;
}
