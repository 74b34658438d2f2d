// What the benchmarks share: programs that are pinned to a CPU, sockets on loopback, and medians.

#pragma once

#include <poll.h>
#include <sys/types.h>

#include <cerrno>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "seine/base/address.hpp"
#include "seine/base/descriptor.hpp"

namespace bench {

using seine::Address;
using seine::Descriptor;
using Words = std::vector<std::string>;

constexpr int patience_ms = 10'000;

template <class T>
T check(T result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

/// Each throws when `patience_ms` runs out.
void await(std::span<pollfd> entries, const char* what);
void await_input(const Descriptor& descriptor, const char* what);

Descriptor open_socket();

/// Binds `socket` to a free port on loopback.
Address bind_to_loopback(const Descriptor& socket);

struct Listener {
  Listener();

  Descriptor socket = open_socket();
  Address address = bind_to_loopback(socket);
};

/// A file that has no name, with its position at the start.
Descriptor memory_file(std::string_view contents = {});

struct Cpus {
  std::size_t load;
  std::size_t server;
};

/// Picks two CPUs, and pins this process to that of the load.
Cpus take_cpus();

/// A program on one CPU, which ends with this object or with this process.
class Process {
 public:
  Process(Words words, std::size_t cpu, int input, int output);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Waits for it to end, and says whether it succeeded. `cpu_seconds` still works after that.
  [[nodiscard]] bool wait() const;

  /// Of all its threads, in the kernel too.
  [[nodiscard]] double cpu_seconds() const;

  [[nodiscard]] pid_t id() const noexcept { return id_; }

 private:
  pid_t id_;
};

struct Contender {
  std::string name;
  Address address;
  std::unique_ptr<Process> process = {};
};

/// Starts an example server with one thread. Gives nothing if it does not start, as where io_uring
/// is denied. It has then said why.
std::optional<Contender> start_example(const std::string& name, const std::string& transport,
                                       const Words& arguments, std::size_t cpu);

/// For a server that takes no socket and does not tell its port. A socket that is bound but does
/// not listen keeps a port for it.
Contender start_rival(
    const std::string& name,
    const std::function<std::unique_ptr<Process>(const std::string& port)>& start);

/// Sorts `values`.
double median(std::vector<double>& values);

/// Reads the argument `name`, and throws unless it is from 1 to `most`.
std::size_t parse_count(std::string_view text, const char* name, std::size_t most,
                        const char* usage);

}  // namespace bench
