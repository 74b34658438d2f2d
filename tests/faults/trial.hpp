#pragma once

#include <array>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "faults/injector.hpp"
#include "support/backend_test.hpp"
#include "support/temporary_folder.hpp"

namespace seine::test {

class Trial;

/// Uses Seine as a program would. The first failure that it meets ends it, by an exception.
struct Scenario {
  const char* name;
  void (*run)(Trial&);
};

/// Plain data, since it is handed from one process to another.
struct Verdict {
  bool fired = false;
  /// Empty if all was well.
  std::array<char, 1024> complaint = {};
};

/// Runs `scenario` with `fault`, which may be null, and checks what must hold after any fault.
Verdict run_trial(const Scenario& scenario, Transport transport, const Fault* fault,
                  std::vector<Call>* recording = nullptr);

/// Up to 80 KiB that do not repeat, and live as long as the process.
std::string_view payload(std::size_t size);

/// A client of a server that echoes.
struct Client {
  std::optional<Channel> channel;
  std::string received;
  std::size_t descriptors = 0;
};

/// One run of a scenario, and what it has opened. Its calls are for the scenario's thread.
class Trial {
 public:
  Trial(Transport transport, const Fault* fault);

  /// Starts a loop, with a connection on it that no fault may harm. That meets no faults.
  void start_loop();
  /// Starts one that has nothing on it, and meets them.
  void start_bare_loop();
  void shut_down_loop();

  /// Arms timers until the next one needs memory.
  void fill_timer_heap();

  ManualLoop& loop() { return *loop_; }
  [[nodiscard]] LoopOptions loop_options() const { return {.transport = transport_}; }
  Address unix_address();
  std::string make_file(std::string_view contents);

  /// Without time-outs, which could hide a hang.
  static ChannelOptions options();

  /// A loopback address for this run alone, so that its closed connections take no one's ports.
  [[nodiscard]] const Address& host() const { return host_; }

  /// The children of a server must echo lines. It has to serve a client after the run.
  ServerBootstrap server(const Initializer& initializer);
  Channel keep_listener(const Future<Channel>& bound);

  Client& new_client();
  Bootstrap bootstrap_for(Client& client);
  Client& connect(const Address& server, const ChannelOptions& options = Trial::options());

  /// Ends the client's output, and expects `echo` and then the end of the input.
  void finish(Client& client, std::string_view echo);

  /// A channel that the scenario may leave open. Its close reason counts as a report.
  void track(const Channel& channel);

  /// One that must run exactly once.
  Completion completion();

  /// Takes turns until `condition` holds. The second gives up if an error can explain why not.
  void until(const std::function<bool()>& condition);
  void until_or_error(const std::function<bool()>& condition);
  void settle();

  template <class T>
  T await(const Future<T>& future) {
    until([&] { return future.is_done(); });
    return value(future.result());
  }

  template <class T>
  T value(Result<T> result) {
    if (!result) give_up(result.error());
    if constexpr (!std::is_void_v<T>) return std::move(*result);
  }

  /// Notes an error that Seine has told the program of.
  void report(const Error& error);

  /// No fault excuses it if this is false.
  void require(bool holds, const char* complaint);

  /// Runs `check` when the faults have ended, however the scenario did.
  void afterwards(std::function<void()> check);

  /// Gives its complaints.
  std::string run(const Scenario& scenario, std::vector<Call>* recording);

 private:
  /// Thrown once an error has kept the scenario from going on.
  struct CutShort {};

  [[noreturn]] void give_up(const Error& error);
  void take_turn();
  void check_recovery();
  void check_echo(Client& client);
  void check_end();
  [[nodiscard]] bool is_explained();

  const Transport transport_;
  const Fault* const fault_;
  const Address host_;
  std::optional<TemporaryFolder> folder_;
  std::mutex reports_mutex_;
  std::vector<std::string> reports_;
  std::string complaints_;
  std::deque<Client> clients_;
  std::deque<int> completion_runs_;
  std::vector<Channel> tracked_;
  std::vector<Channel> children_;
  std::vector<Channel> listeners_;
  std::vector<std::function<void()>> checks_;
  Client* bystander_ = nullptr;
  unsigned quiet_turns_ = 0;
  std::optional<ManualLoop> loop_;
  std::deque<Timer> filler_timers_;
};

}  // namespace seine::test
