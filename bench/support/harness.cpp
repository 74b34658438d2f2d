#include "support/harness.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <stdexcept>

#include "io/native/native_address.hpp"

namespace bench {
namespace {

int pin_to(std::size_t cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  return ::sched_setaffinity(0, sizeof set, &set);
}

}  // namespace

void await(std::span<pollfd> entries, const char* what) {
  if (check(::poll(entries.data(), entries.size(), patience_ms), "poll") == 0) {
    throw std::runtime_error(std::string("waited in vain for ") + what);
  }
}

void await_input(const Descriptor& descriptor, const char* what) {
  pollfd entry{.fd = descriptor.get(), .events = POLLIN, .revents = 0};
  await({&entry, 1}, what);
}

Descriptor open_socket() {
  return Descriptor(check(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
}

Address bind_to_loopback(const Descriptor& socket) {
  seine::io::NativeAddress native(Address::parse("127.0.0.1", 0).value());
  check(::bind(socket.get(), native.get(), native.length), "bind");
  check(::getsockname(socket.get(), native.get(), &native.length), "getsockname");
  return seine::io::to_address(native.get());
}

Listener::Listener() { check(::listen(socket.get(), 128), "listen"); }

Descriptor memory_file(std::string_view contents) {
  Descriptor file(check(::memfd_create("bench", MFD_CLOEXEC), "memfd_create"));
  check(::pwrite(file.get(), contents.data(), contents.size(), 0), "write");
  return file;
}

Cpus take_cpus() {
  cpu_set_t set;
  check(::sched_getaffinity(0, sizeof set, &set), "sched_getaffinity");
  std::vector<std::size_t> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  if (cpus.size() < 2) throw std::runtime_error("two CPUs are needed");
  check(pin_to(cpus.front()), "sched_setaffinity");
  return {.load = cpus.front(), .server = cpus.back()};
}

Process::Process(Words words, std::size_t cpu, int input, int output) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  id_ = check(::fork(), "fork");
  if (id_ != 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (pin_to(cpu) == 0 && ::dup2(input, 0) == 0 && ::dup2(output, 1) == 1) {
    ::execvp(arguments[0], arguments.data());
  }
  std::perror(arguments[0]);
  ::_exit(1);
}

Process::~Process() {
  ::kill(id_, SIGKILL);
  ::waitpid(id_, nullptr, 0);
}

bool Process::wait() const {
  siginfo_t outcome{};
  check(::waitid(P_PID, static_cast<id_t>(id_), &outcome, WEXITED | WNOWAIT), "waitid");
  return outcome.si_code == CLD_EXITED && outcome.si_status == 0;
}

double Process::cpu_seconds() const {
  clockid_t clock = 0;
  timespec time{};
  if (::clock_getcpuclockid(id_, &clock) != 0) throw std::runtime_error("a program has ended");
  check(::clock_gettime(clock, &time), "clock_gettime");
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

std::optional<Contender> start_example(const std::string& name, const std::string& transport,
                                       const Words& arguments, std::size_t cpu) {
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC), "pipe");
  const Descriptor output(ends[0]);
  const auto program =
      std::filesystem::canonical("/proc/self/exe").parent_path() / "../examples" / name;
  Words words{program, "--threads", "1", "--transport", transport};
  words.insert(words.end(), arguments.begin(), arguments.end());
  auto process = std::make_unique<Process>(words, cpu, STDIN_FILENO, Descriptor(ends[1]).get());

  await_input(output, (name + " to start").c_str());
  std::string line(256, '\0');
  line.resize(static_cast<std::size_t>(check(::read(ends[0], line.data(), line.size()), "read")));
  if (line.empty()) return std::nullopt;
  const std::size_t start = std::string_view("listening on ").size();
  const Address address = Address::parse(line.substr(start, line.rfind(' ') - start)).value();
  return Contender{name + ' ' + transport, address, std::move(process)};
}

Contender start_rival(
    const std::string& name,
    const std::function<std::unique_ptr<Process>(const std::string& port)>& start) {
  const Descriptor reservation = open_socket();
  const Address address = bind_to_loopback(reservation);
  const int on = 1;
  check(::setsockopt(reservation.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");
  Contender contender{name, address, start(std::to_string(address.port()))};
  seine::io::NativeAddress native(address);
  for (int waited_ms = 0; waited_ms < patience_ms; waited_ms += 10) {
    if (::connect(open_socket().get(), native.get(), native.length) == 0) return contender;
    ::poll(nullptr, 0, 10);
  }
  throw std::runtime_error("waited in vain for " + name + " to start");
}

double median(std::vector<double>& values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::size_t parse_count(std::string_view text, const char* name, std::size_t most,
                        const char* usage) {
  std::size_t value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parsed.ptr != text.data() + text.size() || value < 1 || value > most) {
    throw std::runtime_error(name + (" must be from 1 to " + std::to_string(most)) +
                             "; usage: " + usage);
  }
  return value;
}

}  // namespace bench
