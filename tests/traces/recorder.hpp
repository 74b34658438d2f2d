#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "traces/trace.hpp"

namespace seine::test {

/// Logs each callback that Netty has too, and passes it on unchanged.
class Recorder final : public DuplexHandler<Message> {
 public:
  struct Script {
    /// If there are any, only these events are logged.
    std::set<std::string> only = {};
    std::set<std::string> except = {};
    /// Each runs once its event, such as `write "a"`, is logged and before that is passed on.
    std::map<std::string, std::function<void(Context&)>> on = {};
    bool swallows_errors = false;
  };

  Recorder(Trace& trace, std::string label, Script script)
      : trace_(trace), label_(std::move(label)), script_(std::move(script)) {}

  void handler_added(Context& ctx) override { see(ctx, "handler_added"); }
  void handler_removed(Context& ctx) override { see(ctx, "handler_removed"); }

  void channel_registered(Context& ctx) override {
    see(ctx, "channel_registered");
    ctx.fire_channel_registered();
  }

  void channel_active(Context& ctx) override {
    see(ctx, "channel_active");
    ctx.fire_channel_active();
  }

  void channel_read(Context& ctx, Message message) override {
    see(ctx, "channel_read", describe(message));
    ctx.fire_channel_read(std::move(message));
  }

  void channel_read_complete(Context& ctx) override {
    see(ctx, "channel_read_complete");
    ctx.fire_channel_read_complete();
  }

  void channel_writability_changed(Context& ctx) override {
    see(ctx, "writability_changed", describe(ctx.is_writable()));
    ctx.fire_channel_writability_changed();
  }

  void user_event_triggered(Context& ctx, Message event) override {
    see(ctx, "user_event", describe(event));
    ctx.fire_user_event_triggered(std::move(event));
  }

  void exception_caught(Context& ctx, const Error& error) override {
    see(ctx, "exception_caught", describe(error));
    if (!script_.swallows_errors) ctx.fire_exception_caught(error);
  }

  void channel_inactive(Context& ctx) override {
    see(ctx, "channel_inactive");
    ctx.fire_channel_inactive();
  }

  void channel_unregistered(Context& ctx) override {
    see(ctx, "channel_unregistered");
    ctx.fire_channel_unregistered();
  }

  void bind(Context& ctx, const Address& local, Completion&& done) override {
    see(ctx, "bind");
    ctx.bind(local, std::move(done));
  }

  void connect(Context& ctx, const Address& remote, Completion&& done) override {
    see(ctx, "connect");
    ctx.connect(remote, std::move(done));
  }

  void read(Context& ctx) override {
    see(ctx, "read_request");
    ctx.read();
  }

  void write(Context& ctx, Message message, Completion&& done) override {
    see(ctx, "write", describe(message));
    ctx.write(std::move(message), std::move(done));
  }

  void flush(Context& ctx) override {
    see(ctx, "flush");
    ctx.flush();
  }

  void close(Context& ctx, Completion&& done) override {
    see(ctx, "close");
    ctx.close(std::move(done));
  }

 private:
  void see(Context& ctx, const std::string& event, const std::string& detail = {}) {
    const std::string line = detail.empty() ? event : event + ' ' + detail;
    if (script_.only.empty() ? !script_.except.contains(event) : script_.only.contains(event)) {
      trace_.log(label_ + ' ' + line);
    }
    if (const auto hook = script_.on.find(line); hook != script_.on.end()) hook->second(ctx);
  }

  Trace& trace_;
  std::string label_;
  Script script_;
};

/// Appends a recorder, under the last word of its label: `pipeline.context("A")` finds "child A".
inline void add_recorder(Pipeline& pipeline, Trace& trace, const std::string& label,
                         const Recorder::Script& script = {}) {
  pipeline.add_last<Recorder>(Named{label.substr(label.rfind(' ') + 1)}, trace, label, script);
}

}  // namespace seine::test
