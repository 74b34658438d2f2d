#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "support/peer.hpp"

namespace seine::test {

/// A UDP socket on a free port of loopback.
Descriptor bind_udp(Address& local);

/// A port that refuses datagrams, and that nobody else can take meanwhile.
struct ClosedPort {
  ClosedPort();
  Address address = loopback();
  Descriptor socket = bind_udp(address);
};

/// A name server on loopback, over UDP and TCP, that does its work inside `serve`.
class NameServer {
 public:
  enum class Code : std::uint8_t { ok = 0, server_failure = 2, no_such_name = 3, refused = 5 };

  struct Name {
    std::vector<std::string> addresses = {};
    /// The target of a CNAME record.
    std::string alias_of = {};
    std::uint32_t ttl = 60;
    Code code_for_ipv4 = Code::ok;
    Code code_for_ipv6 = Code::ok;
    /// The reply's last record lacks its end.
    bool is_malformed = false;
  };

  struct Question {
    std::string name;
    bool is_ipv6;
    bool by_tcp;
  };

  explicit NameServer(const Address& local = loopback());

  [[nodiscard]] std::string address() const { return address_.to_string(); }

  /// Answers what has arrived. A datagram that would pass 512 bytes is truncated.
  void serve();

  /// Sends the replies that were held, and holds no more.
  void release();

  /// Ends each connection's stream, and then resets it.
  void hang_up();

  /// The names whose IPv4 addresses were asked for over UDP, in order.
  [[nodiscard]] std::vector<std::string> asked() const;

  std::map<std::string, Name> names;
  /// Picks the questions whose replies wait for `release`.
  std::function<bool(const Question&)> holds;
  std::vector<Question> questions;

 private:
  struct Connection {
    Peer peer;
    std::string input = {};
  };

  void serve_datagrams();
  void serve_connection(Connection& connection);
  void answer(std::string_view query, bool by_tcp, const std::function<void(std::string)>& send);
  [[nodiscard]] std::string reply_to(const Question& question, std::string_view query) const;

  Address address_;
  Descriptor udp_;
  std::optional<PeerListener> tcp_;
  std::list<Connection> connections_;
  std::vector<std::function<void()>> held_;
};

}  // namespace seine::test
