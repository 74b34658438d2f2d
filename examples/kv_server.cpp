#include <algorithm>
#include <array>
#include <set>

#include <seine/redis.hpp>

#include "kv/store.hpp"
#include "kv/topics.hpp"
#include "support/serve.hpp"

namespace kv {
namespace {

using seine::Context;
using seine::redis::Command;
using seine::redis::Version;

constexpr std::size_t max_topics = 1024;
constexpr std::size_t max_topic_length = 1024;

/// What all connections share.
struct Database {
  Database(const seine::EventLoopGroup& loops, std::size_t max_bytes)
      : stores(loops, max_bytes / loops.size()) {}

  [[nodiscard]] std::size_t shard_of(const Bytes& key) const {
    return hash(key.view()) % stores.size();
  }

  seine::Sharded<Store> stores;
  seine::KeyedHash hash;
  Topics topics;
};

Value text(std::string_view bytes) { return Value::bulk_string(bytes); }
Value count(std::size_t number) { return Value::integer(static_cast<std::int64_t>(number)); }

class Session : public seine::DuplexHandler<Command&&, Value&&> {
 public:
  explicit Session(std::shared_ptr<Database> database) : database_(std::move(database)) {}

  void channel_read(Context& ctx, Command&& command) override {
    const auto* verb = std::ranges::find_if(verbs, [&](auto& v) { return command.is(v.name); });
    if (verb == verbs.end()) return refuse(ctx, "unknown command " + seine::quote(command.name()));
    const std::size_t given = command.arguments().size();
    if (given < verb->fewest || given > verb->most) {
      return refuse(ctx, "wrong number of arguments for '" + std::string(verb->name) + "' command");
    }
    if (reads_only_messages() && !verb->suits_subscribers) {
      return refuse(
          ctx, "Can't execute '" + std::string(verb->name) +
                   "': only SUBSCRIBE / UNSUBSCRIBE / PING / QUIT are allowed in this context");
    }
    if (!verb->waits) return (this->*verb->run)(ctx, command);
    replies_.when_written(ctx, [this, &ctx, verb, command = std::move(command)] {
      (this->*verb->run)(ctx, command);
    });
  }

  /// A published message, which may have been on its way while the client unsubscribed.
  void write(Context& ctx, Value&& message, seine::Completion&& done) override {
    if (!topics_.contains(message.elements()[1].text().view()))
      return ctx.complete(std::move(done));
    ctx.write(std::move(message), std::move(done));
  }

  void exception_caught(Context& ctx, const seine::Error& error) override {
    if (error != seine::Errc::malformed_input && error != seine::Errc::frame_too_long &&
        error != seine::Errc::truncated_frame) {
      return ctx.fire_exception_caught(error);
    }
    refuse(ctx, "Protocol error: " + error.message());
    replies_.when_written(ctx, [&ctx] { ctx.close(); });
  }

  void channel_inactive(Context& ctx) override {
    for (const std::string& topic : topics_) database_->topics.leave(topic, ctx.channel());
  }

 private:
  struct Verb {
    std::string_view name;
    void (Session::*run)(Context&, const Command&);
    std::size_t fewest = 0;
    std::size_t most = SIZE_MAX;
    /// It runs once the commands before it are answered, and so writes its own reply directly.
    bool waits = false;
    bool suits_subscribers = false;
  };
  static const std::array<Verb, 15> verbs;

  void refuse(Context& ctx, const std::string& reason) {
    replies_.write(ctx, Value::error("ERR " + reason));
  }

  /// In RESP2, a subscriber cannot tell a reply from a message.
  [[nodiscard]] bool reads_only_messages() const {
    return !topics_.empty() && version_ == Version::resp2;
  }

  /// Answers with what the store of `key` makes of `operation`, on whichever loop that is.
  template <class... More>
  void ask(Context& ctx, auto operation, const Bytes& key, const More&... more) {
    const std::size_t shard = database_->shard_of(key);
    if (Store* store = database_->stores.local(shard)) {
      return replies_.write(ctx, (store->*operation)(key, more...));
    }
    database_->stores.call(
        shard, [=](Store& store) { return (store.*operation)(key, more...); },
        replies_.reserve(ctx, (key.size() + ... + more.size())));
  }

  void get(Context& ctx, const Command& command) { ask(ctx, &Store::get, command.arguments()[0]); }

  void set(Context& ctx, const Command& command) {
    if (command.arguments().size() > 2) return refuse(ctx, "syntax error");
    ask(ctx, &Store::set, command.arguments()[0], command.arguments()[1]);
  }

  void incr(Context& ctx, const Command& command) {
    ask(ctx, &Store::increment, command.arguments()[0]);
  }

  void del(Context& ctx, const Command& command) {
    struct Tally {
      seine::PendingReply reply;
      std::size_t keys_left;
      std::int64_t removed = 0;
    };
    const auto tally = std::make_shared<Tally>(
        Tally{replies_.reserve(ctx, command.size()), command.arguments().size()});
    for (const Bytes& key : command.arguments()) {
      database_->stores.call(
          database_->shard_of(key), [key](Store& store) { return store.erase(key); },
          [tally](const seine::Result<int>& removed) {
            if (!removed) return tally->reply.fail(removed.error());
            tally->removed += *removed;
            if (--tally->keys_left == 0) tally->reply.set(Value::integer(tally->removed));
          });
    }
  }

  void ping(Context& ctx, const Command& command) {
    const std::span<const Bytes> words = command.arguments();
    const Value word = Value::bulk_string(words.empty() ? Bytes() : words[0]);
    if (reads_only_messages()) return replies_.write(ctx, Value::array({text("pong"), word}));
    replies_.write(ctx, words.empty() ? Value::simple_string("PONG") : word);
  }

  void publish(Context& ctx, const Command& command) {
    const std::string_view topic = command.arguments()[0].view();
    Value message =
        Value::push({text("message"), text(topic), text(command.arguments()[1].view())});
    ctx.write(count(database_->topics.publish(topic, std::move(message), ctx.channel())));
  }

  void subscribe(Context& ctx, const Command& command) {
    for (const Bytes& name : command.arguments()) {
      const std::string topic(name.view());
      if (topic.size() > max_topic_length ||
          (topics_.size() == max_topics && !topics_.contains(topic))) {
        return ctx.write(Value::error("ERR too many subscriptions, or too long a name"));
      }
      if (topics_.insert(topic).second) database_->topics.join(topic, ctx.channel());
      ctx.write(Value::push({text("subscribe"), text(topic), count(topics_.size())}));
    }
  }

  void unsubscribe(Context& ctx, const Command& command) {
    std::vector<std::string> names;
    for (const Bytes& name : command.arguments()) names.emplace_back(name.view());
    if (names.empty()) names.assign(topics_.begin(), topics_.end());
    if (names.empty()) ctx.write(Value::push({text("unsubscribe"), Value(), count(0)}));
    for (const std::string& topic : names) {
      if (topics_.erase(topic) > 0) database_->topics.leave(topic, ctx.channel());
      ctx.write(Value::push({text("unsubscribe"), text(topic), count(topics_.size())}));
    }
  }

  void hello(Context& ctx, const Command& command) {
    if (!command.arguments().empty()) {
      if (!command.is("2", 1) && !command.is("3", 1)) {
        return ctx.write(Value::error("NOPROTO unsupported protocol version"));
      }
      if (command.arguments().size() > 1) return ctx.write(Value::error("ERR syntax error"));
      version_ = command.is("3", 1) ? Version::resp3 : Version::resp2;
      ctx.write(version_);
    }
    ctx.write(Value::map({text("server"), text("kv_server"), text("version"), text("1.0.0"),
                          text("proto"), Value::integer(static_cast<int>(version_))}));
  }

  void quit(Context& ctx, const Command& /*command*/) {
    ctx.write(Value::simple_string("OK"));
    ctx.close();
  }

  /// redis-cli asks for the commands' documentation, and has its own if there is none.
  void describe(Context& ctx, const Command& /*command*/) { replies_.write(ctx, Value::map({})); }

  /// redis-benchmark asks whether the server persists its data.
  void config(Context& ctx, const Command& command) {
    if (!command.is("get", 1)) return refuse(ctx, "CONFIG has only the subcommand GET");
    replies_.write(ctx, command.is("save", 2)         ? Value::map({text("save"), text("")})
                        : command.is("appendonly", 2) ? Value::map({text("appendonly"), text("no")})
                                                      : Value::map({}));
  }

  std::shared_ptr<Database> database_;
  seine::ReplyQueue replies_;
  Version version_ = Version::resp2;
  std::set<std::string, std::less<>> topics_;
};

const std::array<Session::Verb, 15> Session::verbs{{
    {"get", &Session::get, 1, 1},
    {"set", &Session::set, 2},
    {"incr", &Session::incr, 1, 1},
    {"del", &Session::del, 1},
    {.name = "ping", .run = &Session::ping, .most = 1, .suits_subscribers = true},
    {"echo", &Session::ping, 1, 1},
    {.name = "publish", .run = &Session::publish, .fewest = 2, .most = 2, .waits = true},
    {.name = "subscribe",
     .run = &Session::subscribe,
     .fewest = 1,
     .waits = true,
     .suits_subscribers = true},
    {.name = "unsubscribe", .run = &Session::unsubscribe, .waits = true, .suits_subscribers = true},
    {.name = "hello", .run = &Session::hello, .waits = true},
    {.name = "quit", .run = &Session::quit, .waits = true, .suits_subscribers = true},
    {"command", &Session::describe},
    {"config", &Session::config, 2},
    // A web page can have a browser post commands here, in the body of an HTTP request.
    {.name = "post", .run = &Session::quit, .waits = true},
    {.name = "host:", .run = &Session::quit, .waits = true},
}};

}  // namespace
}  // namespace kv

int main(int argc, char** argv) {
  std::size_t mebibytes = 256;
  const examples::OwnFlag max_memory = examples::count_flag(
      "--max-memory", "The most MiB to store, in equal shares for the loops", mebibytes, 1 << 24);
  const auto set_up = [&](const seine::EventLoopGroup& workers) {
    const auto database = std::make_shared<kv::Database>(workers, mebibytes << 20);
    return [database](seine::Pipeline& p) {
      p.add_last<seine::redis::ServerCodec>();
      p.add_last<kv::Session>(database);
    };
  };
  return examples::serve_with(argc, argv, "A key-value store for Redis's clients.", set_up,
                              {max_memory});
}
