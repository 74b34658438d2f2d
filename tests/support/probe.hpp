#pragma once

#include <functional>
#include <future>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <seine/seine.hpp>

#include "support/peer.hpp"

namespace seine::test {

inline void throw_oops(Context& /*ctx*/) { throw std::runtime_error("oops"); }

/// What probes have seen, as text such as `A read x, B read x`.
class Journal {
 public:
  /// It keeps only events of these `kinds`, and all notes.
  explicit Journal(std::set<std::string> kinds) : kinds_(std::move(kinds)) {}

  [[nodiscard]] bool wants(const std::string& kind) const { return kinds_.contains(kind); }
  void note(const std::string& entry) { text_ += (text_.empty() ? "" : ", ") + entry; }
  [[nodiscard]] bool has(std::string_view part) const { return text_.contains(part); }

  /// All since the last call.
  std::string take() { return std::exchange(text_, {}); }

  /// A completion that notes `name ok`, or `name` and the error.
  Completion completion(const std::string& name) {
    return [this, name](const Result<void>& outcome) {
      note(name + ' ' + (outcome ? "ok" : outcome.error().message()));
    };
  }

 private:
  std::set<std::string> kinds_;
  std::string text_;
};

/// A handler that notes each event, runs the hook for its kind, and passes it on.
class Probe final : public DuplexHandler<Message> {
 public:
  using Hook = std::function<void(Context&)>;

  Probe(Journal& journal, std::string name, Hook on_added = {})
      : journal_(journal), name_(std::move(name)), hooks_{{"added", std::move(on_added)}} {}
  ~Probe() override {
    if (journal_.wants("destroyed")) journal_.note(name_ + " destroyed");
  }

  Probe& on(const std::string& kind, Hook hook) {
    hooks_[kind] = std::move(hook);
    return *this;
  }

  /// Passes no event of this kind on.
  Probe& keep(const std::string& kind) {
    kept_.insert(kind);
    return *this;
  }

  void handler_added(Context& ctx) override { see(ctx, "added"); }
  void handler_removed(Context& ctx) override { see(ctx, "removed"); }
  void channel_registered(Context& ctx) override {
    if (see(ctx, "registered")) ctx.fire_channel_registered();
  }
  void channel_active(Context& ctx) override {
    if (see(ctx, "active")) ctx.fire_channel_active();
  }
  void channel_read(Context& ctx, Message message) override {
    if (see(ctx, "read", text_of(message))) ctx.fire_channel_read(std::move(message));
  }
  void channel_read_complete(Context& ctx) override {
    if (see(ctx, "complete")) ctx.fire_channel_read_complete();
  }
  void channel_reading_resumed(Context& ctx) override {
    if (see(ctx, "resumed")) ctx.fire_channel_reading_resumed();
  }
  void channel_writability_changed(Context& ctx) override {
    if (see(ctx, "writability")) ctx.fire_channel_writability_changed();
  }
  void user_event_triggered(Context& ctx, Message event) override {
    if (see(ctx, "event", text_of(event))) ctx.fire_user_event_triggered(std::move(event));
  }
  void exception_caught(Context& ctx, const Error& error) override {
    errors.push_back(error);
    if (see(ctx, "error", error.message())) ctx.fire_exception_caught(error);
  }
  void channel_inactive(Context& ctx) override {
    if (see(ctx, "inactive")) ctx.fire_channel_inactive();
  }
  void channel_unregistered(Context& ctx) override {
    if (see(ctx, "unregistered")) ctx.fire_channel_unregistered();
  }
  void bind(Context& ctx, const Address& local, Completion&& done) override {
    if (see(ctx, "bind")) ctx.bind(local, std::move(done));
  }
  void connect(Context& ctx, const Address& remote, Completion&& done) override {
    if (see(ctx, "connect")) ctx.connect(remote, std::move(done));
  }
  void read(Context& ctx) override {
    if (see(ctx, "request")) ctx.read();
  }
  void write(Context& ctx, Message message, Completion&& done) override {
    if (see(ctx, "write", text_of(message))) return ctx.write(std::move(message), std::move(done));
    held.push_back(std::move(done));
  }
  void flush(Context& ctx) override {
    if (see(ctx, "flush")) ctx.flush();
  }
  void shutdown_output(Context& ctx, Completion&& done) override {
    if (see(ctx, "shutdown")) ctx.shutdown_output(std::move(done));
  }
  void close(Context& ctx, Completion&& done) override {
    if (see(ctx, "close")) ctx.close(std::move(done));
  }

  std::vector<Error> errors;
  /// The completions of the writes that it kept.
  std::vector<Completion> held;

 private:
  static std::string text_of(const Message& message) {
    if (const auto* data = message.get_if<Bytes>()) return std::string(data->view().substr(0, 40));
    if (const auto* number = message.get_if<int>()) return std::to_string(*number);
    if (const auto* idle = message.get_if<IdleEvent>()) {
      const std::vector<std::string> states{"reader", "writer", "all"};
      return states[static_cast<std::size_t>(idle->state)] +
             (idle->is_first ? " first" : " repeat");
    }
    return message.type_name();
  }

  bool see(Context& ctx, const std::string& kind, const std::string& detail = {}) {
    if (journal_.wants(kind))
      journal_.note(name_ + ' ' + kind + (detail.empty() ? "" : ' ' + detail));
    if (const Hook hook = hooks_[kind]) hook(ctx);
    return !kept_.contains(kind);
  }

  Journal& journal_;
  std::string name_;
  std::map<std::string, Hook> hooks_;
  std::set<std::string> kept_;
};

/// Appends a probe, under its name.
inline Probe& add_probe(Pipeline& pipeline, Journal& journal, const std::string& name) {
  return pipeline.add_last<Probe>(Named{name}, journal, name);
}

inline Bytes bytes_of(std::string_view text) { return Bytes::copy_of(text); }

/// A server on loopback, on a loop that the test's thread drives.
struct ProbedServer {
  ProbedServer(const LoopOptions& loop_options, const Initializer& initializer,
               const ChannelOptions& options = {}, const Initializer& for_listener = {})
      : loop(loop_options),
        listener(loop.run_until(ServerBootstrap{}
                                    .group(loop)
                                    .handler(for_listener)
                                    .child_options(options)
                                    .child_handler([this, initializer](Pipeline& pipeline) {
                                      children.push_back(pipeline.channel());
                                      initializer(pipeline);
                                    })
                                    .bind(loopback()))) {}

  /// Returns once the connection's channel is the last of `children`.
  Peer connect(std::optional<int> receive_buffer = {}) {
    const std::size_t before = children.size();
    Peer peer = Peer::connect(listener.local_address(), &loop, receive_buffer);
    drive_until(loop, [&] { return children.size() > before; });
    return peer;
  }

  /// Waits for a child to close, and gives the reason.
  Error close_reason(std::size_t child = 0) {
    drive_until(loop, [&] { return !children.at(child).is_open(); });
    return *children.at(child).close_reason();
  }

  std::vector<Channel> children;
  ManualLoop loop;
  Channel listener;
};

/// Runs `body` on a new thread, whose share of the rate-limited log is still whole.
inline void with_fresh_log_budget(const std::function<void()>& body) {
  std::async(std::launch::async, body).get();
}

}  // namespace seine::test
