#include "faults/trial.hpp"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "loop/loop_core.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;

/// Thrown when what must happen does not.
struct Hang {};

class Collect final : public InboundHandler<Bytes, Descriptors> {
 public:
  explicit Collect(Client& client) : client_(client) {}

  void channel_read(Context& /*ctx*/, Bytes data) override {
    const Spared bookkeeping;
    client_.received += data.view();
  }
  void channel_read(Context& /*ctx*/, Descriptors passed) override {
    client_.descriptors += passed.list.size();
  }

 private:
  Client& client_;
};

Address fresh_host() {
  static unsigned runs = 0;
  const auto process = static_cast<unsigned>(::getpid());
  return {std::array<std::uint8_t, 4>{127, static_cast<std::uint8_t>(64 + process % 64),
                                      static_cast<std::uint8_t>(process / 64),
                                      static_cast<std::uint8_t>(1 + runs++ % 250)},
          0};
}

std::vector<std::string> texts_of(const Fault& fault) {
  if (fault.call.name == allocation) return {"cannot allocate memory", "bad_alloc", "of memory"};
  std::vector<std::string> texts(fault.told_as.begin(), fault.told_as.end());
  if (fault.error < 0) {
    texts.emplace_back(::gai_strerror(fault.error));
  } else {
    texts.push_back(Error(std::error_code(fault.error, std::system_category())).message());
    texts.emplace_back(std::strerror(fault.error));
  }
  return texts;
}

bool names_an_operation(std::string_view context) {
  constexpr std::array operations{"accept",    "adopt",       "look up", "bind",     "connect",
                                  "duplicate", "epoll",       "eventfd", "io_uring", "join",
                                  "leave",     "open",        "option",  "poll",     "read ",
                                  "shut down", "SO_PEERCRED", "thread",  "watch",    "write"};
  return std::ranges::any_of(operations, [&](const char* name) { return context.contains(name); });
}

}  // namespace

std::string_view payload(std::size_t size) {
  const Spared set_up;
  static const std::string bytes = pattern(80 << 10);
  return std::string_view(bytes).substr(0, size);
}

Trial::Trial(Transport transport, const Fault* fault)
    : transport_(transport), fault_(fault), host_(fresh_host()) {}

void Trial::start_bare_loop() { loop_.emplace(loop_options()); }

void Trial::start_loop() {
  const Spared set_up;
  start_bare_loop();
  std::array<int, 2> ends{};
  ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  bystander_ = &new_client();
  await(bootstrap_for(*bystander_).adopt(Descriptor(ends[0])));
  await(Bootstrap().group(loop()).handler(add_echo).options(options()).adopt(Descriptor(ends[1])));
  check_echo(*bystander_);
}

void Trial::shut_down_loop() {
  bystander_ = nullptr;
  listeners_.clear();
  loop_->shutdown_gracefully({.timeout = Duration::max()});
  until([&] { return loop_->is_terminated(); });
}

void Trial::fill_timer_heap() {
  const Spared set_up;
  const detail::TimerHeap& heap = detail::core_of(*loop_)->timers();
  const auto grows = [&] {
    const void* const before = heap.entries().data();
    filler_timers_.emplace_back(loop(), [] {}).arm_at(TimePoint::max());
    return heap.entries().data() != before;
  };
  while (!grows()) {
  }
  // It has just doubled.
  for (const std::size_t full = 2 * (heap.size() - 1); heap.size() < full;) grows();
}

Address Trial::unix_address() {
  const Spared set_up;
  if (!folder_) folder_.emplace();
  return Address::unix_socket(folder_->path("socket")).value();
}

std::string Trial::make_file(std::string_view contents) {
  const Spared set_up;
  if (!folder_) folder_.emplace();
  return folder_->write("file", contents);
}

ChannelOptions Trial::options() {
  return {.stall_timeout = {}, .connect_timeout = {}, .close_timeout = {}};
}

ServerBootstrap Trial::server(const Initializer& initializer) {
  const Spared set_up;
  return ServerBootstrap().group(loop()).child_options(options()).child_handler(
      [this, initializer](Pipeline& pipeline) {
        {
          const Spared bookkeeping;
          children_.push_back(pipeline.channel());
        }
        initializer(pipeline);
      });
}

Channel Trial::keep_listener(const Future<Channel>& bound) {
  Channel listener = await(bound);
  const Spared bookkeeping;
  require(listener.local_address() != Address(), "the listener has no address");
  listeners_.push_back(listener);
  track(listener);
  return listener;
}

Client& Trial::new_client() {
  const Spared bookkeeping;
  return clients_.emplace_back();
}

Bootstrap Trial::bootstrap_for(Client& client) {
  const Spared set_up;
  return Bootstrap().group(loop()).options(options()).handler([&client](Pipeline& pipeline) {
    client.channel = pipeline.channel();
    pipeline.add_last<Collect>(client);
  });
}

Client& Trial::connect(const Address& server, const ChannelOptions& options) {
  Client& client = new_client();
  Bootstrap bootstrap = bootstrap_for(client).options(options);
  if (server.is_ip()) bootstrap.local_address(host_);
  const Future<Channel> connected = bootstrap.connect(server);
  until([&] { return connected.is_done(); });
  if (!connected.result() && client.channel) until([&] { return !client.channel->is_open(); });
  const Channel channel = value(connected.result());
  require(channel.local_address() != Address() && channel.remote_address() == server,
          "the client's addresses are wrong");
  return client;
}

void Trial::finish(Client& client, std::string_view echo) {
  await(client.channel->shutdown_output());
  until([&] { return !client.channel->is_open(); });
  require(echo.starts_with(client.received), "the bytes are damaged");
  if (client.received != echo) throw CutShort();
}

void Trial::track(const Channel& channel) {
  const Spared bookkeeping;
  tracked_.push_back(channel);
}

Completion Trial::completion() {
  const Spared bookkeeping;
  return [this, &runs = completion_runs_.emplace_back(0)](const Result<void>& outcome) {
    ++runs;
    if (!outcome) report(outcome.error());
  };
}

void Trial::take_turn() {
  const unsigned before = injector::activity();
  try {
    loop_->poll();
  } catch (...) {
    report(Error::from_current_exception());
    require(false, "an exception came out of the loop");
    throw Hang();
  }
  quiet_turns_ = injector::activity() == before ? quiet_turns_ + 1 : 0;
  if (quiet_turns_ > 2) injector::pass_time(500ms);
}

void Trial::until(const std::function<bool()>& condition) {
  const TimePoint start = loop_->now();
  for (Duration waited{}; !condition(); take_turn()) {
    // Something keeps busy, such as a heartbeat, while time passes without end.
    if (waited == Duration() && loop_->now() - start > 1h) throw Hang();
    // No timer is left, so it waits for the kernel or another thread.
    if (quiet_turns_ < 16) continue;
    ::usleep(100);
    waited += 100us;
    if (waited > patience / 4) throw Hang();
  }
  quiet_turns_ = 0;
}

void Trial::until_or_error(const std::function<bool()>& condition) {
  until([&] {
    return condition() || (quiet_turns_ > 8 && fault_ && !fault_->is_harmless && is_explained());
  });
  if (!condition()) throw CutShort();
}

void Trial::settle() {
  until([this] { return quiet_turns_ > 1; });
}

void Trial::report(const Error& error) {
  const Spared bookkeeping;
  const std::scoped_lock lock(reports_mutex_);
  reports_.push_back(error.message());
}

void Trial::give_up(const Error& error) {
  report(error);
  throw CutShort();
}

void Trial::require(bool holds, const char* complaint) {
  const Spared bookkeeping;
  if (!holds) complaints_.append(complaint).append("; ");
}

void Trial::afterwards(std::function<void()> check) {
  const Spared bookkeeping;
  checks_.push_back(std::move(check));
}

/// Whether the program was told of the fault, and of the operation that it hit.
bool Trial::is_explained() {
  const Spared bookkeeping;
  const std::scoped_lock lock(reports_mutex_);
  std::vector<std::string> told = reports_;
  const auto add_reason = [&](const std::optional<Channel>& channel) {
    if (channel && !channel->is_open()) told.push_back(channel->close_reason()->message());
  };
  for (const Client& client : clients_) add_reason(client.channel);
  std::ranges::for_each(children_, add_reason);
  std::ranges::for_each(tracked_, add_reason);
  for (const std::string& cause : texts_of(*fault_)) {
    for (const std::string& text : told) {
      const std::size_t at = text.find(cause);
      if (at == std::string::npos) continue;
      if (fault_->call.name == allocation || names_an_operation(text.substr(0, at))) return true;
    }
  }
  return false;
}

void Trial::check_echo(Client& client) {
  client.received.clear();
  client.channel->write(Bytes::from_static("ping\n"));
  until([&] { return client.received.size() >= 5 || !client.channel->is_open(); });
  require(client.received == "ping\n", "another connection is not served");
}

void Trial::check_recovery() {
  for (Client& client : clients_) {
    if (client.channel && &client != bystander_) client.channel->abort();
  }
  for (const Channel& listener : listeners_) {
    // It cannot rest without a timer.
    if (!filler_timers_.empty() && listener.close_reason() == std::errc::not_enough_memory)
      continue;
    require(listener.is_open(), "the listener has closed");
    Client& follower = connect(listener.local_address());
    check_echo(follower);
    follower.channel->abort();
  }
  if (bystander_) check_echo(*bystander_);
  for (const auto& check : checks_) check();
}

void Trial::check_end() {
  if (bystander_) bystander_->channel->abort();
  for (const Channel& channel : tracked_) channel.abort();
  // Each child must notice by itself that its client has gone.
  until([&] { return detail::core_of(*loop_)->channels().empty(); });
  shut_down_loop();
}

std::string Trial::run(const Scenario& scenario, std::vector<Call>* recording) {
  set_log_sink(
      [this](LogLevel, std::string_view line) {
        const Spared bookkeeping;
        report({Errc::exception, std::string(line)});
      },
      LogLevel::debug);
  bool was_cut_short = true;
  injector::arm(fault_, recording);
  try {
    scenario.run(*this);
    was_cut_short = false;
  } catch (const Hang&) {
    require(false, "it hangs");
  } catch (const CutShort&) {  // NOLINT(bugprone-empty-catch): judged below
  } catch (...) {
    injector::disarm();
    report(Error::from_current_exception());
  }
  injector::disarm();

  try {
    if (loop_ && !loop_->is_terminated()) {
      check_recovery();
      check_end();
    }
  } catch (...) {
    require(false, "it does not recover");
    if (!loop_->is_terminated()) loop_->shutdown_gracefully({.timeout = {}});
  }
  filler_timers_.clear();
  loop_.reset();
  set_log_sink({});

  require(!injector::has_seen_spin(), "it spins");
  require(std::ranges::all_of(completion_runs_, [](int runs) { return runs == 1; }),
          "a completion did not run exactly once");
  if (was_cut_short && (!injector::has_fired() || fault_->is_harmless)) {
    require(false, "it was cut short");
  } else if (was_cut_short) {
    require(is_explained(), "it was cut short, and no error says where and why");
  }
  if (complaints_.empty()) return {};
  for (const std::string& text : reports_) complaints_ += "\n    " + text;
  return complaints_;
}

Verdict run_trial(const Scenario& scenario, Transport transport, const Fault* fault,
                  std::vector<Call>* recording) {
  // The log's limit is by the second.
  injector::pass_time(2s);
  injector::ring_entries = 32;
  Verdict verdict;
  const auto complain = [&](std::string_view text) {
    if (!verdict.complaint[0]) text.copy(verdict.complaint.data(), verdict.complaint.size() - 1);
  };
  const std::size_t descriptors = count_descriptors();
  const long memory = injector::live_memory();
  complain(Trial(transport, fault).run(scenario, recording));
  // The first run also makes what lives as long as the process.
  if (!recording && injector::live_memory() != memory) complain("memory is left");
  if (count_descriptors() != descriptors) complain("a descriptor is left");
  verdict.fired = injector::has_fired();
  return verdict;
}

}  // namespace seine::test
