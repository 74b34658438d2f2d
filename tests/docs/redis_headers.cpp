// Contexts for the examples in the headers of Redis's protocol, shards and reply queues.

#include <iostream>
#include <map>
#include <unordered_map>

#include <seine/redis.hpp>

#include "context.hpp"

namespace redis_headers {

using namespace seine;
using redis::Command;
using redis::Value;

Value find(const Bytes& key);
void reply(const Value& value);

void use(Context& ctx, Pipeline& pipeline, const Channel& channel, const Command& command) {
#include "snippets/seine/redis/codec/ClientCodec.inc"
#include "snippets/seine/redis/codec/ServerCodec.inc"
#include "snippets/seine/redis/command/Command.inc"
#include "snippets/seine/redis/value/Value.inc"
}

void hash() {
#include "snippets/seine/base/keyed_hash/KeyedHash.inc"
}

void count(const EventLoopGroup& workers, int page) {
#include "snippets/seine/loop/sharded/Sharded.inc"
}

Bytes load(const Bytes& key);

class Loader : public InboundHandler<Bytes> {
#include "snippets/seine/handler/reply_queue/ReplyQueue.inc"

  void ask(Context& ctx, Bytes (*look_up)()) {
#include "snippets/seine/handler/reply_queue/PendingReply.inc"
  }

  struct Cache {
    const Bytes* find(const Bytes& key);
  } cache_;
  ReplyQueue replies_;
};

}  // namespace redis_headers
