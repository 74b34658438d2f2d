#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "dns/answer.hpp"
#include "dns/ares_channel.hpp"
#include "seine/loop/timer.hpp"

namespace seine::dns::detail {

/// Asks the servers about one name. Destroying it closes its sockets at once. Loop-only.
///
/// Each has its own instance of c-ares, which can cancel only all of its queries, and in old
/// versions would keep one source port for as long as any is pending. A new instance also sees
/// changes to the system's configuration.
///
/// The callbacks from c-ares only take notes. `on_answer` runs after c-ares has returned, as the
/// last thing that the query does, so it may destroy the query.
class Query {
 public:
  Query(const EventLoop& loop, const Settings& settings, std::string name,
        Callback<void(const Answer&)> on_answer);
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  ~Query();

  /// May call `on_answer` before it returns.
  void start();

  /// Answers now: with the addresses of one family if those have come, and otherwise with `error`.
  void give_up(Error error);

 private:
  /// What `ares_getaddrinfo` gave.
  struct Reply {
    int status = ARES_SUCCESS;
    /// One family may be missing only because its servers failed.
    bool may_be_partial = false;
    std::unique_ptr<ares_addrinfo, decltype(&::ares_freeaddrinfo)> found{nullptr,
                                                                         &::ares_freeaddrinfo};
  };

  static void on_reply(void* query, int status, int timeouts, ares_addrinfo* found) noexcept;
  static void on_socket_state(void* query, ares_socket_t socket, int read, int write) noexcept;

  void ask_next_family();
  void watch(ares_socket_t socket, Readiness interest);
  void process(ares_socket_t socket, Readiness ready);
  void proceed();
  void finish(const Answer& answer);

  [[nodiscard]] bool may_hide_ipv4_failure(const Reply& reply) const;
  [[nodiscard]] Answer answer_from(const Reply& reply) const;
  [[nodiscard]] Error error_from(int status) const;

  EventLoop loop_;
  const Settings& settings_;
  std::string name_;
  Callback<void(const Answer&)> on_answer_;
  /// The values of `ai_family` to go on with while the name seems to have no address.
  std::span<const int> families_;
  std::optional<Reply> reply_;
  /// Waits while IPv4 alone is asked for, which tells how long it may be remembered.
  std::optional<Reply> ipv6_only_;
  std::optional<Error> watch_error_;
  int socket_error_ = 0;
  std::map<ares_socket_t, Watch> watches_;
  Timer retry_timer_;
  AresChannel channel_;
};

}  // namespace seine::dns::detail
