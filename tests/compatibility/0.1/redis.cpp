// The Redis protocol, and what a server of pipelined requests needs beside it.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include <seine/redis.hpp>
#include <seine/testing.hpp>

#include "check.hpp"

namespace {

using namespace seine;
using redis::Type;
using redis::Value;

static_assert(std::is_same_v<redis::ServerCodec::Options, redis::CodecOptions>);
static_assert(std::is_same_v<redis::ClientCodec::Options, redis::CodecOptions>);
static_assert(std::is_class_v<redis::ServerCodec::Emits>);
static_assert(std::is_class_v<redis::ClientCodec::Emits>);
static_assert(std::is_void_v<KeyedHash::is_transparent>);

void check_values() {
  const Value seven = Value::integer(7);
  check(seven.as_integer() == 7 && seven.size() >= 4);
  check(throws(Errc::invalid_argument, [&] { return seven.as_real(); }));
  check(Value::boolean(true).as_boolean() && Value().is_null() && Value::error("ERR x").is_error());
  check(Value::bulk_string(Bytes::from_static("hi")).text() == "hi");
  check(Value::verbatim_string("# Hi", "mkd").format() == "mkd");
  check(Value::array({seven}).elements()[0] == seven);
  check(seven.with_attributes({Value::simple_string("ttl"), seven}).attributes().size() == 2);
}

void check_codecs() {
  EmbeddedChannel server([](Pipeline& p) {
    p.add_last<redis::ServerCodec>({.max_bulk_length = 1024,
                                    .max_line_length = 1024,
                                    .max_elements = 16,
                                    .max_depth = 4,
                                    .max_size = 4096});
  });
  EmbeddedChannel client([](Pipeline& p) { p.add_last<redis::ClientCodec>(); });

  redis::Command built;
  built.add(Bytes::from_static("Get"));
  built.add(Bytes::from_static("colour"));
  client.write_outbound(built);
  const Bytes wire = client.read_outbound_bytes();
  check(wire == "*2\r\n$3\r\nGet\r\n$6\r\ncolour\r\n" && built.size() >= wire.size());
  server.write_inbound(wire);
  const redis::Command command = server.read_inbound<redis::Command>().value();
  check(command == redis::Command{"Get", "colour"} && command.words().size() == 2);
  check(command.is("get") && command.name() == "Get" && command.arguments()[0] == "colour");

  const auto arrives_as = [&](Type type, const Value& value) {
    server.write_outbound(value);
    client.write_inbound(server.read_outbound_bytes());
    return value.type() == type && client.read_inbound<Value>() == value;
  };
  const std::vector<Value> pair{Value::bulk_string("key"), Value::integer(-1)};
  server.write_outbound(redis::Version::resp2);
  check(arrives_as(Type::null, Value()) && arrives_as(Type::null_array, Value::null_array()));
  check(arrives_as(Type::simple_string, Value::simple_string("OK")));
  check(arrives_as(Type::error, Value::error("ERR no such key")));
  check(arrives_as(Type::bulk_string, pair[0]) && arrives_as(Type::integer, pair[1]));
  check(arrives_as(Type::array, Value::array(pair)));

  server.write_outbound(redis::Version::resp3);
  check(arrives_as(Type::boolean, Value::boolean(false)));
  check(arrives_as(Type::real, Value::real(0.5)));
  check(arrives_as(Type::big_number, Value::big_number("123456789012345678901234567890")));
  check(arrives_as(Type::bulk_error, Value::bulk_error("ERR two\nlines")));
  check(arrives_as(Type::verbatim_string, Value::verbatim_string("text")));
  check(arrives_as(Type::map, Value::map(pair)) && arrives_as(Type::set, Value::set(pair)));
  check(arrives_as(Type::push, Value::push(pair)));
}

struct Replier : Handler {
  ReplyQueue replies{ReplyQueueOptions{.max_replies = 16, .max_bytes = 4096}};
};

void check_reply_order() {
  EmbeddedChannel test;
  ReplyQueue& replies = test.pipeline().add_last<Replier>().replies;
  Context& ctx = test.pipeline().context<Replier>();
  PendingReply first = replies.reserve(ctx, 10);
  PendingReply second = replies.reserve(ctx);
  replies.write(ctx, Bytes::from_static("3"));
  replies.when_written(ctx, [&] { ctx.write(Bytes::from_static("4")); });
  second(Result<Bytes>(Bytes::from_static("2")));
  test.run_pending_tasks();
  check(test.read_outbound_bytes().empty());
  first.set(Bytes::from_static("1"));
  test.run_pending_tasks();
  check(test.read_outbound_bytes() == "1234");

  replies.reserve(ctx).fail(Errc::rejected);
  check(throws(Errc::rejected, [&] { test.run_pending_tasks(); }) && !test.channel().is_open());
}

void check_shards() {
  const std::array<std::uint64_t, 2> key{1, 2};
  check(KeyedHash(key)("page") == KeyedHash(key)("page"));
  using Visits = std::unordered_map<std::string, int, KeyedHash, std::equal_to<>>;

  const EventLoopGroup loops{2};
  const Sharded<Visits> visits(loops, Visits(8, KeyedHash()));
  check(visits.size() == 2 && !visits.local(0));
  Promise<int> counted(loops[0]);
  const Future<int> count = counted.future();
  loops[0].execute([&] {
    check(visits.local(0) && !visits.local(1));
    visits.call(
        1, [](Visits& shard) { return ++shard["page"]; },
        [counted = std::move(counted)](Result<int> result) mutable { counted.set(result); });
  });
  check(count.get() == 1);
}

}  // namespace

int main() {
  check_values();
  check_codecs();
  check_reply_order();
  check_shards();
}
