#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include <seine/seine.hpp>
#include <seine/testing/simulation.hpp>

#include "rpc/client.hpp"

namespace seine::test {

/// An RPC client and a server that answers `re:` and the request, each after a delay of its own.
class RpcSimulation {
 public:
  struct Call {
    std::string request;
    Duration timeout;
    /// How often it has ended, and when and how it last did.
    int endings = 0;
    Duration took = {};
    Result<Bytes> reply = {};
  };

  explicit RpcSimulation(std::uint64_t seed, const examples::rpc::ClientOptions& options = {})
      : simulation(
            {.seed = seed, .timeline = [this](auto line) { timeline.append(line) += '\n'; }}) {
    loop()
        .submit([&] { client_.emplace(loop(), Endpoint::parse("server:7").value(), options); })
        .get();
  }

  ~RpcSimulation() {
    loop().execute([this] { client_.reset(); });
    simulation.run_for(std::chrono::seconds(1));
  }

  [[nodiscard]] const EventLoop& loop() const { return client_host.loops()[0]; }

  /// Starts a call. What this gives is filled in when it ends.
  const Call& start(std::string request, Duration timeout) {
    Call& call = calls.emplace_back(Call{.request = std::move(request), .timeout = timeout});
    last_started = spawn(loop(), &RpcSimulation::perform, this, std::ref(call));
    return call;
  }

  const Result<Bytes>& finish(const Call& call) {
    simulation.run_until([&] { return call.endings > 0; });
    return call.reply;
  }

  const Result<Bytes>& call(std::string request, Duration timeout = std::chrono::seconds(10)) {
    return finish(start(std::move(request), timeout));
  }

  void destroy_client() {
    loop().submit([this] { client_.reset(); }).get();
  }

  /// How long the server takes for a request.
  std::function<Duration(const std::string&)> delay = [](const auto&) { return Duration(); };
  /// How often it has got each request.
  std::map<std::string, int> received;
  /// How many of its replies have overtaken an earlier request's.
  std::size_t overtakings = 0;
  std::deque<Channel> connections;
  std::deque<Call> calls;
  std::optional<Future<void>> last_started;
  /// With the log's lines.
  std::string timeline;

  Simulation simulation;
  SimulatedHost& server_host =
      simulation.add_host("server", {.program = [this](SimulatedHost& host) { listen(host); }});
  SimulatedHost& client_host = simulation.add_host("client");

 private:
  class Responder : public InboundHandler<Bytes> {
   public:
    explicit Responder(RpcSimulation& owner) : owner_(owner) {}

    void channel_read(Context& ctx, Bytes frame) override {
      const auto id = frame.peek<std::uint64_t>();
      if (id == 0) return ctx.write(std::move(frame));
      const std::string request(frame.view().substr(sizeof id));
      ++owner_.received[request];
      ctx.schedule(owner_.delay(request), [this, &ctx, id, request] {
        owner_.overtakings += id < std::exchange(last_answered_, id) ? 1U : 0U;
        ctx.write(Buffer().write<std::uint64_t>(id).write("re:").write(request).freeze());
      });
    }

   private:
    RpcSimulation& owner_;
    std::uint64_t last_answered_ = 0;
  };

  void listen(SimulatedHost& host) {
    (void)ServerBootstrap{}
        .group(host.loops())
        .child_handler([this](Pipeline& pipeline) {
          connections.push_back(pipeline.channel());
          pipeline.add_last<LengthFieldDecoder>();
          pipeline.add_last<LengthFieldEncoder>();
          pipeline.add_last<Responder>(*this);
        })
        .bind("0.0.0.0", 7);
  }

  Task<> perform(Call& call) {
    const TimePoint started = loop().now();
    call.reply = co_await client_->call(Bytes::copy_of(call.request), call.timeout);
    call.took = loop().now() - started;
    ++call.endings;
  }

  std::optional<examples::rpc::Client> client_;
};

}  // namespace seine::test
