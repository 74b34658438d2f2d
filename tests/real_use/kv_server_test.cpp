// kv_server, with Redis's own clients and with plain sockets.

#include <poll.h>

#include <map>
#include <thread>

#include "support/dice.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

using ::testing::HasSubstr;

std::string resp_bulk(const std::string& bytes) {
  return '$' + std::to_string(bytes.size()) + "\r\n" + bytes + "\r\n";
}

std::string resp_array(const Words& words, char mark = '*') {
  std::string wire = mark + std::to_string(words.size()) + "\r\n";
  for (const std::string& word : words) wire += resp_bulk(word);
  return wire;
}

std::string resp_notice(char mark, const std::string& kind, const std::string& topic, int count) {
  return mark + ("3\r\n" + resp_bulk(kind)) + resp_bulk(topic) + ':' + std::to_string(count) +
         "\r\n";
}

/// Sends `requests` while it receives, and expects `replies`.
void expect_replies(Peer& peer, const std::string& requests, const std::string& replies) {
  std::string received;
  std::string_view unsent = requests;
  while (!unsent.empty() || received.size() < replies.size()) {
    pollfd entry{peer.descriptor(), static_cast<short>(unsent.empty() ? POLLIN : POLLIN | POLLOUT),
                 0};
    ASSERT_EQ(::poll(&entry, 1, static_cast<int>(patience.count()) * 1000), 1) << quote(received);
    if (!unsent.empty()) unsent.remove_prefix(peer.send_some(unsent));
    const std::size_t checked = received.size();
    received += peer.receive_some();
    ASSERT_EQ(received.substr(checked), replies.substr(checked, received.size() - checked))
        << "at byte " << checked << " of the replies to " << quote(requests);
    ASSERT_TRUE(!peer.has_ended() || received.size() == replies.size()) << quote(received);
  }
}

class KvServer : public BackendTest {
 protected:
  /// Runs `test` with a server of one loop and then one of three, which must log nothing.
  void on_one_loop_and_several(const std::function<void()>& test, const Words& flags = {}) {
    for (const char* threads : {"1", "3"}) {
      SCOPED_TRACE(std::string("--threads ") + threads);
      start(threads, flags);
      test();
      server->stop();
      EXPECT_EQ(server->errors(), "");
    }
  }

  void start(const std::string& threads, Words flags = {}) {
    flags.insert(flags.end(), {"--threads", threads});
    server.emplace("kv_server", GetParam(), flags);
  }

  [[nodiscard]] Words aimed(Words arguments) const {
    arguments.insert(arguments.begin(),
                     {"-h", "127.0.0.1", "-p", std::to_string(server->address().port())});
    return arguments;
  }

  /// The output of one of Redis's tools, which must succeed without a warning.
  [[nodiscard]] std::string run(const char* tool, const Words& arguments,
                                std::string_view input = {}) const {
    const Descriptor file = temporary_file(input);
    Program program(tool, aimed(arguments), {.input = file.get(), .is_example = false});
    EXPECT_EQ(program.wait(), 0);
    EXPECT_EQ(program.errors(), "");
    return program.output();
  }

  [[nodiscard]] Peer subscriber(const std::string& topic) const {
    Peer peer = server->connect();
    expect_replies(peer, "subscribe " + topic + '\n', resp_notice('*', "subscribe", topic, 1));
    return peer;
  }

  std::optional<Server> server;
};
SEINE_ON_EVERY_BACKEND(KvServer);

TEST_P(KvServer, ServesRedisCliInBothVersions) {
  on_one_loop_and_several([&] {
    for (const char* version : {"-2", "-3"}) {
      EXPECT_EQ(
          run("redis-cli", {version, "--no-raw"},
              "PING\nset k \"a b\\r\\n\"\nGet k\nincr n\nINCR n\nincr k\ndel k n other\nget k\n"
              "echo hi\npublish news x\n"),
          "PONG\nOK\n\"a b\\r\\n\"\n(integer) 1\n(integer) 2\n"
          "(error) ERR value is not an integer or out of range\n(integer) 2\n(nil)\n\"hi\"\n"
          "(integer) 0\n");
    }
    EXPECT_THAT(run("redis-cli", {"--no-raw", "hello", "3"}),
                HasSubstr("\"proto\" => (integer) 3"));
  });
}

TEST_P(KvServer, PublishesToRedisCliInBothVersions) {
  on_one_loop_and_several([&] {
    const Program older("redis-cli", aimed({"-2", "subscribe", "news"}), {.is_example = false});
    const Program newer("redis-cli", aimed({"-3", "subscribe", "news"}), {.is_example = false});
    for (const Program* client : {&older, &newer}) client->await_output("subscribe\nnews\n1\n");
    EXPECT_EQ(run("redis-cli", {"publish", "news", "hello"}), "2\n");
    for (const Program* client : {&older, &newer}) client->await_output("message\nnews\nhello\n");
  });
}

TEST_P(KvServer, CountsEveryRequestOfRedisBenchmark) {
  on_one_loop_and_several([&] {
    for (const char* depth : {"1", "16"}) {
      const std::string report = run("redis-benchmark", {"-t", "ping,set,get,incr", "-n", "1600",
                                                         "-c", "10", "-P", depth, "--csv"});
      for (const char* row : {"PING_INLINE", "PING_MBULK", "\"SET", "\"GET", "\"INCR"}) {
        EXPECT_THAT(report, HasSubstr(row));
      }
    }
    EXPECT_EQ(run("redis-cli", {"get", "counter:__rand_int__"}), "3200\n");
  });
}

TEST_P(KvServer, AnswersMistakesAsRedisDoesAndGoesOn) {
  const std::string not_integer = "-ERR value is not an integer or out of range\r\n";
  on_one_loop_and_several([&] {
    Peer peer = server->connect();
    expect_replies(peer, "GET\r\nset k\r\nping a b\r\nset k v EX 1\r\nhello 4\r\n",
                   "-ERR wrong number of arguments for 'get' command\r\n"
                   "-ERR wrong number of arguments for 'set' command\r\n"
                   "-ERR wrong number of arguments for 'ping' command\r\n"
                   "-ERR syntax error\r\n-NOPROTO unsupported protocol version\r\n");
    expect_replies(peer, resp_array({"x\r\n+OK"}), "-ERR unknown command \"x\\x0d\\x0a+OK\"\r\n");
    for (const char* text : {"", "x", "1 ", "01", "+1", "-0", "1.0", "9223372036854775808"}) {
      expect_replies(peer, resp_array({"set", "n", text}) + "incr n\n", "+OK\r\n" + not_integer);
    }
    expect_replies(peer, "set n 9223372036854775806\nincr n\nincr n\nset n -1\nincr n\n",
                   "+OK\r\n:9223372036854775807\r\n-ERR increment or decrement would overflow\r\n"
                   "+OK\r\n:0\r\n");
  });
}

TEST_P(KvServer, AnswersALongPipelineInOrderAlsoAfterAHalfClose) {
  std::string requests;
  std::string replies;
  for (int i = 0; i < 5000; ++i) {
    const std::string key = "key" + std::to_string(i);
    const std::string number = std::to_string(i + 1);
    requests += resp_array({"SET", key, std::to_string(i)}) + "incr " + key + "\nping\nget " + key +
                "\ndel other " + key + "\nget " + key + '\n';
    replies += "+OK\r\n:" + number + "\r\n+PONG\r\n" + resp_bulk(number) + ":1\r\n$-1\r\n";
  }
  on_one_loop_and_several([&] {
    Peer peer = server->connect();
    std::thread sender([&] {
      peer.send(requests);
      peer.shutdown_output();
    });
    EXPECT_TRUE(peer.receive_to_end() == replies);
    sender.join();
  });
}

TEST_P(KvServer, AgreesWithAMapOnSeededCommands) {
  Dice dice(1);
  std::map<std::string, std::string> model;
  std::string requests;
  std::string replies;
  for (int i = 0; i < 20'000; ++i) {
    // Short keys, the empty one too, so that they recur and are prefixes of each other's entries.
    const std::string key = dice.text("abc", 6);
    if (dice.one_in(3)) {
      model[key] = dice.text("abc", 3);
      requests += resp_array({"set", key, model[key]});
      replies += "+OK\r\n";
    } else if (dice.one_in(3)) {
      requests += resp_array({"del", key});
      replies += ':' + std::to_string(model.erase(key)) + "\r\n";
    } else {
      requests += resp_array({"get", key});
      replies += model.contains(key) ? resp_bulk(model[key]) : "$-1\r\n";
    }
  }
  on_one_loop_and_several([&] {
    Peer peer = server->connect();
    expect_replies(peer, requests, replies);
  });
}

TEST_P(KvServer, AnswersWhatCameBeforeAChangeOfVersionOrTheEnd) {
  std::string gets;
  std::string old_nulls;
  std::string new_nulls;
  for (char key = 'a'; key <= 'z'; ++key) {
    gets += std::string("get ") + key + '\n';
    old_nulls += "$-1\r\n";
    new_nulls += "_\r\n";
  }
  const std::string hello = "%3\r\n" + resp_bulk("server") + resp_bulk("kv_server") +
                            resp_bulk("version") + resp_bulk("1.0.0") + resp_bulk("proto") +
                            ":3\r\n";
  const std::vector<std::pair<std::string, std::string>> endings{
      {"quit\n", "+OK\r\n"},
      {"POST / HTTP/1.1\r\n", "+OK\r\n"},
      {"*1\r\n+x\r\n", "-ERR Protocol error: expected '$', got \"+\"\r\n"},
      {"*1\r\n$999999999\r\n",
       "-ERR Protocol error: string too long: option max_bulk_length is 16777216\r\n"}};
  on_one_loop_and_several([&] {
    for (const auto& [request, reply] : endings) {
      Peer peer = server->connect();
      peer.send(gets + "hello 3\n" + gets + request + "set a never\n");
      EXPECT_EQ(peer.receive_to_end(), old_nulls + hello + new_nulls + reply);
    }
    EXPECT_EQ(run("redis-cli", {"del", "a"}), "0\n");
  });
}

TEST_P(KvServer, KeepsASubscriberToItsTopicsAndInResp2ToFewCommands) {
  on_one_loop_and_several([&] {
    Peer reader = subscriber("a");
    Peer writer = server->connect();
    expect_replies(reader, "subscribe a b\nping\nget k\n",
                   resp_notice('*', "subscribe", "a", 1) + resp_notice('*', "subscribe", "b", 2) +
                       resp_array({"pong", ""}) +
                       "-ERR Can't execute 'get': only SUBSCRIBE / UNSUBSCRIBE / PING / QUIT are "
                       "allowed in this context\r\n");
    expect_replies(writer, "publish a 1\npublish c 2\npublish b 3\n", ":1\r\n:0\r\n:1\r\n");
    expect_replies(reader, "",
                   resp_array({"message", "a", "1"}) + resp_array({"message", "b", "3"}));
    expect_replies(reader, "unsubscribe\nunsubscribe\nget k\n",
                   resp_notice('*', "unsubscribe", "a", 1) +
                       resp_notice('*', "unsubscribe", "b", 0) +
                       "*3\r\n$11\r\nunsubscribe\r\n$-1\r\n:0\r\n$-1\r\n");
    expect_replies(writer, "publish a 4\n", ":0\r\n");
  });
}

TEST_P(KvServer, LimitsTheTopicsOfAConnection) {
  const std::string refusal = "-ERR too many subscriptions, or too long a name\r\n";
  start("1");
  Peer peer = server->connect();
  expect_replies(peer, resp_array({"subscribe", std::string(1025, 'x')}), refusal);
  std::string request = "subscribe";
  std::string replies;
  for (int i = 1; i <= 1024; ++i) {
    request += ' ' + std::to_string(i);
    replies += resp_notice('*', "subscribe", std::to_string(i), i);
  }
  expect_replies(peer, request + " more\n", replies + refusal);
}

// Pitfall: peer never reads
TEST_P(KvServer, DropsASubscriberThatDoesNotReadWhileAnotherLosesNothing) {
  start("3");
  Peer deaf = subscriber("news");
  Peer reader = subscriber("news");
  Peer writer = server->connect();
  std::string requests;
  std::string messages;
  for (unsigned i = 0; messages.size() < 24 * mebibyte; ++i) {
    const std::string text = pattern(60'000, i);
    requests += resp_array({"publish", "news", text});
    messages += resp_array({"message", "news", text});
  }
  std::thread sender([&] { writer.send(requests); });
  EXPECT_TRUE(reader.receive(messages.size()) == messages);
  sender.join();
  EXPECT_LT(deaf.receive_to_end().size(), messages.size());
  EXPECT_THAT(server->errors(), HasSubstr(deaf.local_address().to_string() + ": too slow"));
  EXPECT_EQ(run("redis-cli", {"publish", "news", "x"}), "1\n");
}

// Pitfall: peer never reads
TEST_P(KvServer, StopsReadingFromAClientThatDoesNotReadAndServesOthers) {
  on_one_loop_and_several([&] {
    Peer greedy = server->connect();
    expect_replies(greedy, resp_array({"set", "k", pattern(mebibyte)}), "+OK\r\n");
    std::string gets;
    while (gets.size() < 60'000) gets += "get k\n";
    EXPECT_LT(send_until_full(greedy.descriptor(), gets, 64 * mebibyte), 64 * mebibyte);
    EXPECT_EQ(run("redis-cli", {"ping"}), "PONG\n");
    if (!sanitized) {
      EXPECT_LT(server->status("VmHWM:"), 48U << 10);
    }
    // More than a channel's queue may hold, so none of them was written before its time.
    const std::string reply = resp_bulk(pattern(mebibyte));
    for (int i = 0; i < 40; ++i) ASSERT_TRUE(greedy.receive(reply.size()) == reply);
    greedy.reset();
  });
}

TEST_P(KvServer, RefusesToStoreMoreThanItsMemoryUntilSomeIsFreed) {
  const std::string full = "-OOM command not allowed when used memory > 'maxmemory'.\r\n";
  const std::string half(mebibyte / 2 - 8, 'x');
  start("1", {"--max-memory", "1"});
  Peer peer = server->connect();
  expect_replies(peer, resp_array({"set", "a", half}) + resp_array({"set", "a", half}),
                 "+OK\r\n+OK\r\n");
  expect_replies(peer, resp_array({"set", "b", half}) + resp_array({"incr", half}), full + full);
  expect_replies(peer, "get b\ndel a\n" + resp_array({"set", "b", half}), "$-1\r\n:1\r\n+OK\r\n");
  Program("kv_server", {"--max-memory", "1G"})
      .expect_failure("--max-memory: \"1G\" is not a number from 1 to");
}

TEST_P(KvServer, KeepsNoReceiveBlockForAShortValue) {
  if (sanitized) GTEST_SKIP() << "a sanitizer keeps freed memory";
  start("1");
  Peer peer = server->connect();
  const std::string padding = resp_array({"get", std::string(30'000, 'x')});
  for (int i = 0; i < 2000; ++i) {
    expect_replies(peer, resp_array({"set", std::to_string(i), "v"}) + padding, "+OK\r\n$-1\r\n");
  }
  EXPECT_LT(server->status("VmRSS:"), 24U << 10);
}

}  // namespace
}  // namespace seine::test
