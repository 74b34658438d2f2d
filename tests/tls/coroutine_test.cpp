// Tasks on top of TLS.

#include "rig.hpp"
#include "support/log_capture.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;

void add_lines(Pipeline& pipeline) {
  pipeline.add_last<LineDecoder>();
  pipeline.add_last<LineEncoder>();
}

class TlsTask : public SocketTest {
 protected:
  template <class F>
  Address start(F session) {
    return listen(server([session, secure = serving()](Pipeline& p) {
             secure(p);
             serve(p, session);
           }))
        .local_address();
  }

  /// Its session puts what it reads into `received`.
  Address start_sink() {
    return start([this](Stream<Bytes> peer) { return read_all(std::move(peer)); });
  }

  Task<> read_all(Stream<Bytes> peer) {
    Result<Bytes> data = co_await peer.read();
    for (; data; data = co_await peer.read()) received += data->view();
    ending = data.error();
  }

  Task<Stream<Bytes>> dial(Address address, Initializer protocol) {
    const Bootstrap bootstrap = client(protocol);
    Result<Stream<Bytes>> peer = co_await connect_stream<Bytes>(bootstrap, address);
    co_return std::move(peer).value();
  }

  Task<Stream<Bytes>> dial(const Address& address, std::string host = "localhost") {
    return dial(address, Initializer([this, host = std::move(host)](Pipeline& p) {
                  p.add_last<tls::ClientHandler>(context, host);
                }));
  }

  Initializer with_handshake_timeout(Duration timeout) {
    return [this, timeout](Pipeline& p) {
      p.add_last<tls::ClientHandler>(context, "localhost",
                                     tls::ClientHandlerOptions{.handshake_timeout = timeout});
    };
  }

  /// A server of lines that starts TLS after the first, and then is a sink. A `slow` one lets the
  /// loop take a turn before it switches.
  Channel start_in_the_clear(bool slow, const StreamOptions& options = {}) {
    const auto session = [this, slow](Stream<Bytes> peer) -> Task<> {
      co_await peer.read();
      if (slow) co_await yield();
      co_await peer.write(bytes_of("go ahead"));
      peer.channel().pipeline().add_first<tls::ServerHandler>(identity);
      co_await read_all(std::move(peer));
    };
    return listen(server([=](Pipeline& p) {
      add_lines(p);
      serve(p, options, session);
    }));
  }

  Error await_ending() {
    until([&] { return ending.has_value(); });
    return *std::exchange(ending, {});
  }

  tls::ClientContext context = client_context();
  tls::ServerContext identity = server_context();
  std::optional<Error> ending;
  LogCapture log;
};
SEINE_ON_EVERY_BACKEND(TlsTask);

TEST_P(TlsTask, ASessionStillAnswersAfterTheClientsCloseNotify) {
  const Address address = start([](Stream<Bytes> peer) -> Task<> {
    std::string all;
    while (Result<Bytes> data = co_await peer.read()) all += data->view();
    co_await yield();
    co_await peer.write(bytes_of("got " + all));
  });
  await(spawn(loop(), [&]() -> Task<> {
    Stream<Bytes> peer = co_await dial(address);
    co_await peer.write(bytes_of("this"));
    co_await peer.channel().shutdown_output();
    co_await read_all(std::move(peer));
  }));
  EXPECT_EQ(received, "got this");
  EXPECT_EQ(ending, Errc::end_of_stream);
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(TlsTask, ACutWithoutCloseNotifyIsAnErrorBehindTheData) {
  const Queue<int> gate(1);
  const Address address = start([this, gate](Stream<Bytes> peer) -> Task<> {
    co_await peer.write(bytes_of("hello"));
    co_await gate.pop();
    co_await read_all(std::move(peer));
  });
  await(spawn(loop(), [&]() -> Task<> {
    Stream<Bytes> peer = co_await dial(address);
    // With nothing left unread, the abort is a bare FIN.
    co_await peer.read();
    co_await peer.write(bytes_of("so far"));
    peer.channel().flush();
    while (peer.channel().pending_bytes() > 0) co_await yield();
    peer.channel().abort();
  }));
  await(children.at(0).close_future());
  gate.close();
  EXPECT_EQ(await_ending(), Errc::truncated_stream);
  EXPECT_EQ(received, "so far");
}

TEST_P(TlsTask, AFailedHandshakeFailsReadsAndWritesWithItsCause) {
  const Address address = start_sink();
  await(spawn(loop(), [&]() -> Task<> {
    Stream<Bytes> peer = co_await dial(address, std::string("other.test"));
    co_await peer.write(bytes_of("secret"));
    const Result<Bytes> read = co_await peer.read();
    const Result<void> written = co_await peer.write(bytes_of("more"));
    if (!read) events.push_back(read.error().message());
    if (!written) events.push_back(written.error().message());
  }));
  const auto names_the_cause = AllOf(HasSubstr("TLS handshake"), HasSubstr("other.test"));
  EXPECT_THAT(events, ElementsAre(names_the_cause, names_the_cause));
  EXPECT_THAT(await_ending().message(), HasSubstr("TLS handshake"));
  EXPECT_EQ(received, "");
}

TEST_P(TlsTask, AFailedHandshakeWakesAWriteThatWaitsForIt) {
  const Address address = start_sink();
  const Error error = failure_of(spawn(loop(), [&]() -> Task<Result<void>> {
    Stream<Bytes> peer = co_await dial(address, std::string("other.test"));
    co_return co_await peer.write(bytes_of(pattern(1 << 20)));
  }));
  EXPECT_THAT(error.message(), HasSubstr("other.test"));
}

TEST_P(TlsTask, ASessionReadsTheHandshakeBeforeTheData) {
  using Input = std::variant<tls::HandshakeComplete, Bytes>;
  const Address address = start([this](Stream<Input, Bytes> peer) -> Task<> {
    while (Result<Input> input = co_await peer.read()) {
      const auto* handshake = std::get_if<tls::HandshakeComplete>(&*input);
      events.emplace_back(handshake ? std::string_view(handshake->server_name)
                                    : std::get<Bytes>(*input).view());
    }
  });
  await(client(calling(context)).connect(address)).write(bytes_of("data"));
  until([&] { return events.size() == 2; });
  EXPECT_THAT(events, ElementsAre("localhost", "data"));
}

TEST_P(TlsTask, LeavingTheScopeSendsALargeWriteAndThenCloseNotify) {
  const std::string text = pattern(4 << 20);
  const Address address = start_sink();
  for (const bool awaits : {false, true}) {
    received.clear();
    await(spawn(loop(), [&]() -> Task<> {
      Stream<Bytes> peer = co_await dial(address);
      const auto written = peer.write(bytes_of(text));
      if (awaits) co_await written;
    }));
    EXPECT_EQ(await_ending(), Errc::end_of_stream);
    EXPECT_TRUE(received == text);
  }
}

TEST_P(TlsTask, ASessionThatThrowsSendsNoCloseNotify) {
  const Address address = start([](Stream<Bytes> peer) -> Task<> {
    co_await peer.read();
    co_await peer.write(bytes_of("half"));
    throw std::runtime_error("out of cheese");
  });
  await(spawn(loop(), [&]() -> Task<> {
    Stream<Bytes> peer = co_await dial(address);
    co_await peer.write(bytes_of("go"));
    co_await read_all(std::move(peer));
  }));
  EXPECT_EQ(received, "half");
  EXPECT_EQ(ending, Errc::truncated_stream);
}

TEST_P(TlsTask, BothSidesStartTlsOnAConnectionInUse) {
  for (const bool slow : {false, true}) {
    received.clear();
    const Address address = start_in_the_clear(slow).local_address();
    await(spawn(loop(), [&]() -> Task<> {
      Stream<Bytes> peer = co_await dial(address, Initializer(add_lines));
      co_await peer.write(bytes_of("STARTTLS"));
      const Result<Bytes> reply = co_await peer.read();
      EXPECT_EQ(reply.value(), "go ahead");
      peer.channel().pipeline().add_first<tls::ClientHandler>(context, "localhost");
      co_await peer.write(bytes_of("secret"));
    }));
    EXPECT_EQ(await_ending(), Errc::end_of_stream);
    EXPECT_EQ(received, "secret");
  }
}

TEST_P(TlsTask, PlaintextBehindTheCommandIsNeverReadAsProtected) {
  // It waits in the decoder, in the stream's queue, or in both.
  for (const bool slow : {false, true}) {
    for (const std::size_t limit : {1U, 128U}) {
      for (const std::string injected : {"evil\n", "evil", "evil\nworse\nworst"}) {
        SCOPED_TRACE(injected + (slow ? ", slow, " : ", ") + std::to_string(limit));
        Peer peer = join(start_in_the_clear(slow, {.max_queued_messages = limit}));
        peer.send("STARTTLS\n" + injected);
        EXPECT_EQ(await_ending(), Errc::malformed_input);
        EXPECT_EQ(received, "");
        EXPECT_EQ(peer.receive_to_end(), "go ahead\n");
      }
    }
  }
}

TEST_P(TlsTask, ACancelDuringTheHandshakeLeavesNoChannelOpen) {
  PeerListener silent;
  const Future<void> task = spawn(loop(), [&]() -> Task<> {
    Stream<Bytes> peer = co_await dial(silent.address(), with_handshake_timeout(1h));
    events.emplace_back("connected");
    co_await read_all(std::move(peer));
  });
  Peer peer = silent.accept(&loop());
  EXPECT_EQ(peer.receive(1), "\x16");
  until([&] { return !events.empty(); });
  task.cancel();
  EXPECT_EQ(await_ending(), Errc::cancelled);
  peer.receive_to_end();
  peer.close();
  await(clients.at(0).close_future());
}

TEST_P(TlsTask, AWriteThatOutlivesItsStreamWaitsNoLongerThanTheHandshakeTimeout) {
  PeerListener silent;
  await(spawn(loop(), [&]() -> Task<> {
    Stream<Bytes> peer = co_await dial(silent.address(), with_handshake_timeout(20ms));
    co_await peer.write(bytes_of("secret"));
  }));
  EXPECT_FALSE(silent.accept(&loop()).receive_to_end().contains("secret"));
  await(clients.at(0).close_future());
  EXPECT_EQ(clients[0].close_reason(), Errc::handshake_timeout);
}

}  // namespace
}  // namespace seine::test
