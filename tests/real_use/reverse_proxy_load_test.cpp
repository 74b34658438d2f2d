// reverse_proxy under h2load, while its certificate or the process itself is replaced.

#include <poll.h>

#include <atomic>
#include <csignal>

#include <seine/http/aggregator.hpp>
#include <seine/http/server_codec.hpp>
#include <seine/http_client/client.hpp>

#include "support/certificates.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

/// An upstream, which answers with its name. It holds back the second half of `/load` until it is
/// released. So an event that begins after the first requests ends before the last, at any speed.
class GatedUpstream {
 public:
  static constexpr int load_size = 2000;

  GatedUpstream(const EventLoopGroup& loops, std::string name, const Future<void>& released)
      : state_(std::make_shared<State>(std::move(name), released)),
        listener_(ServerBootstrap{}
                      .group(loops)
                      .child_handler([state = state_](Pipeline& p) {
                        p.add_last<http::ServerCodec>();
                        p.add_last<http::RequestAggregator>();
                        p.add_last<Answer>(state);
                      })
                      .bind(loopback())
                      .get()) {}

  [[nodiscard]] std::string address() const { return listener_.local_address().to_string(); }
  [[nodiscard]] int load() const { return state_->load; }
  [[nodiscard]] int late_load() const { return state_->late_load; }

 private:
  struct State {
    State(std::string its_name, Future<void> gate)
        : name(std::move(its_name)), released(std::move(gate)) {}
    std::string name;
    Future<void> released;
    std::atomic<int> load = 0;
    std::atomic<int> late_load = 0;
  };

  class Answer : public InboundHandler<http::Request> {
   public:
    explicit Answer(std::shared_ptr<State> state) : state_(std::move(state)) {}

    void channel_read(Context& ctx, http::Request request) override {
      const auto reply = [this, &ctx](const Result<void>& /*released*/) {
        // In two sends, so that a drain also meets responses that have begun.
        ctx.write_and_flush(http::ResponseHead{});
        ctx.write(Bytes::copy_of(state_->name));
        ctx.write(http::End{});
      };
      if (request.head.target == "/late") ++state_->late_load;
      const bool is_held = request.head.target == "/load" && ++state_->load > load_size / 2;
      is_held ? ctx.listen(state_->released, reply) : reply({});
    }

   private:
    std::shared_ptr<State> state_;
  };

  std::shared_ptr<State> state_;
  Channel listener_;
};

enum class Speaking : std::uint8_t { http1, pipelined_http1, http2 };

class ProxyUnderLoad : public BackendTest {
 protected:
  static constexpr int load_size = GatedUpstream::load_size;

  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped()) return;
    loops.emplace(group_options());
    release.emplace(loops->next());
    first.emplace(*loops, "first", release->future());
    second.emplace(*loops, "second", release->future());
    install(old_files);
  }

  void install(const Certificates& files) const {
    (void)folder.write("chain.pem", Certificates::read(files.certificate));
    (void)folder.write("key.pem", Certificates::read(files.key));
  }

  [[nodiscard]] Server proxy_for(const GatedUpstream& upstream) const {
    return {"reverse_proxy",
            GetParam(),
            {"--threads", "2", "--upstream", upstream.address(), "--cert", folder.path("chain.pem"),
             "--key", folder.path("key.pem"), "--hand-over", folder.path("door")}};
  }

  static std::string url_of(const Server& proxy, const std::string& path) {
    return "https://" + proxy.address().to_string() + path;
  }

  [[nodiscard]] Program h2load(const std::string& url, int requests, Speaking how) const {
    Words arguments{"-n", std::to_string(requests), "-c", "8", url};
    if (how != Speaking::http2) arguments.emplace_back("--h1");
    // With a body, it does not pipeline.
    arguments.push_back(how == Speaking::http1 ? "--data=" + folder.write("body", "data") : "-m4");
    return {"h2load", arguments, {.is_example = false}};
  }

  static void expect_no_failure(Program& load, int requests, Speaking how) {
    EXPECT_EQ(load.wait(), 0) << load.errors();
    const std::string all = std::to_string(requests);
    EXPECT_THAT(
        load.output(),
        ::testing::AllOf(::testing::HasSubstr(how == Speaking::http2 ? "protocol: h2\n"
                                                                     : "protocol: http/1.1\n"),
                         ::testing::HasSubstr(all + " done, " + all +
                                              " succeeded, 0 failed, 0 errored, 0 timeout\n"),
                         ::testing::HasSubstr("status codes: " + all + " 2xx, ")));
  }

  static void wait_for(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!condition()) {
      if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("waited in vain");
      ::poll(nullptr, 0, 1);
    }
  }

  static bool is_trusted(const Server& proxy, const Certificates& files) {
    return Program("curl",
                   {"-q", "-sf", "--noproxy", "*", "--cacert", files.ca, url_of(proxy, "/")},
                   {.is_example = false})
               .wait() == 0;
  }

  void reload_under_load(Speaking how) {
    Server proxy = proxy_for(*first);
    Program load = h2load(url_of(proxy, "/load"), load_size, how);
    wait_for([&] { return first->load() >= 100; });

    const std::string chain = folder.write("chain.pem", "no certificate");
    proxy.signal(SIGHUP);
    wait_for([&] { return proxy.errors().ends_with('\n'); });
    EXPECT_THAT(proxy.errors(), ::testing::ContainsRegex("the old certificate stays: .*" + chain));
    EXPECT_TRUE(is_trusted(proxy, old_files));

    const Certificates new_files;
    install(new_files);
    proxy.signal(SIGHUP);
    wait_for([&] { return proxy.errors().contains("the certificate is reloaded"); });
    EXPECT_TRUE(is_trusted(proxy, new_files));
    EXPECT_FALSE(is_trusted(proxy, old_files));

    EXPECT_LT(first->load(), load_size);
    release->set();
    expect_no_failure(load, load_size, how);
    EXPECT_EQ(first->load(), load_size);
    proxy.stop();
  }

  void hand_over_under_load(Speaking how) {
    Server old = proxy_for(*first);
    Program load = h2load(url_of(old, "/load"), load_size, how);
    wait_for([&] { return first->load() >= 100; });

    // It keeps its connection, so it reaches the successor only once the old process drains.
    std::optional<http::Client> probe(
        std::in_place, *loops,
        http::ClientOptions{.tls = tls::ClientContext({.ca_file = old_files.ca}),
                            .use_http2 = http::UseHttp2::never});
    const auto who_answers = [&] {
      return probe->send({.url = url_of(old, "/"), .method = "POST"}).get().body;
    };
    EXPECT_EQ(who_answers(), "first");
    Server next = proxy_for(*second);
    EXPECT_EQ(next.address(), old.address());
    wait_for([&] { return who_answers() == "second"; });
    probe.reset();

    Program late = h2load(url_of(next, "/late"), 200, how);
    expect_no_failure(late, 200, how);
    EXPECT_EQ(second->late_load(), 200);

    const int before_release = first->load();
    release->set();
    expect_no_failure(load, load_size, how);
    EXPECT_EQ(first->load() + second->load(), load_size);
    if (how != Speaking::http1) {
      // h2load cannot replace such a connection without loss, so the old process sees it out.
      EXPECT_LT(before_release, load_size);
      EXPECT_EQ(first->load(), load_size);
    } else {
      EXPECT_GT(second->load(), 0);
    }
    EXPECT_EQ(old.wait(), 0) << old.errors();
    EXPECT_THAT(old.errors(), ::testing::MatchesRegex("[^\n]*a successor has taken over[^\n]*\n"));
    EXPECT_TRUE(is_trusted(next, old_files));
    next.stop();
    EXPECT_EQ(next.errors(), "");
  }

  TemporaryFolder folder;
  Certificates old_files;
  std::optional<EventLoopGroup> loops;
  std::optional<Promise<void>> release;
  std::optional<GatedUpstream> first;
  std::optional<GatedUpstream> second;
};
SEINE_ON_EVERY_BACKEND(ProxyUnderLoad);

TEST_P(ProxyUnderLoad, OfHttp1ReloadsItsCertificate) { reload_under_load(Speaking::http1); }
TEST_P(ProxyUnderLoad, OfHttp2ReloadsItsCertificate) { reload_under_load(Speaking::http2); }
TEST_P(ProxyUnderLoad, OfHttp1HandsOverToANewProcess) { hand_over_under_load(Speaking::http1); }
TEST_P(ProxyUnderLoad, OfPipelinedHttp1HandsOverToANewProcess) {
  hand_over_under_load(Speaking::pipelined_http1);
}
TEST_P(ProxyUnderLoad, OfHttp2HandsOverToANewProcess) { hand_over_under_load(Speaking::http2); }

}  // namespace
}  // namespace seine::test
