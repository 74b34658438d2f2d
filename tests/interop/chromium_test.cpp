#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "support/certificates.hpp"
#include "support/program.hpp"

namespace seine::test {
namespace {

using ::testing::HasSubstr;

/// It logs its verdict.
constexpr std::string_view page = R"html(<!doctype html>
<meta charset="utf-8">
<link rel="icon" href="data:,">
<script type="module">
const next = (socket, type) => new Promise((resolve, reject) => {
  socket.addEventListener(type, resolve, {once: true});
  socket.addEventListener("close", event => reject(`closed with ${event.code}`), {once: true});
});
const same = (a, b) => a.length === b.length && a.every((byte, i) => byte === b[i]);

async function checkRequests(noise) {
  // More than the server takes at once.
  const bodies = Array.from({length: 150}, (_, i) => noise.subarray(i, i ? 2 * i : noise.length));
  await Promise.all(bodies.map(async (body, index) => {
    const response = await fetch(`/echo/${index}`, {method: "POST", body});
    if (!same(new Uint8Array(await response.arrayBuffer()), body)) throw `body ${index} differs`;
  }));
  const entries = ["navigation", "resource"].flatMap(type => performance.getEntriesByType(type));
  return [...new Set(entries.map(entry => entry.nextHopProtocol))].join();
}

async function checkMessages(noise) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws`);
  socket.binaryType = "arraybuffer";
  await next(socket, "open");

  const messages = ["hello", "", "é€🐟".repeat(1000), Uint8Array.of(0, 255), noise, "a".repeat(16 << 20)];
  for (const [index, message] of messages.entries()) {
    socket.send(message);
    const {data} = await next(socket, "message");
    const echoed = typeof message === "string" ? data === message : same(new Uint8Array(data), message);
    if (!echoed) throw `message ${index} differs`;
  }
  socket.close(4000, "done");
  const {code, wasClean} = await next(socket, "close");
  return `${socket.extensions}, code ${code}, clean ${wasClean}`;
}

async function check() {
  const noise = new Uint8Array(1 << 20);
  for (let i = 0; i < noise.length; i += 65536) crypto.getRandomValues(noise.subarray(i, i + 65536));
  return `${await checkRequests(noise)}, ${await checkMessages(noise)}`;
}
console.log(`verdict: ${await check().catch(String)}`);
</script>
)html";

/// While it lives, processes whose parents end become this one's children. It waits for them all.
class Reaper {
 public:
  Reaper() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;

  ~Reaper() {
    while (::wait(nullptr) > 0 || errno == EINTR) continue;
    ::prctl(PR_SET_CHILD_SUBREAPER, 0);
  }
};

/// Has the browser load the page from `http_server`, and gives its log.
std::string visit(Transport transport, bool is_secure) {
  const Certificates files;
  const TemporaryFolder home;
  (void)files.folder.write("page.html", page);
  // The browser's helpers end by themselves once it has, and must do so before its folder goes.
  const Reaper reaper;
  Words flags{"--threads", "1", "--root", files.folder.path("")};
  if (is_secure) flags.insert(flags.end(), {"--cert", files.certificate, "--key", files.key});
  Server server("http_server", transport, flags);

  Words arguments{
      "--headless",
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-proxy-server",
      "--ignore-certificate-errors",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      "--user-data-dir=" + home.path("profile"),
      "--enable-logging=stderr",
      (is_secure ? "https://" : "http://") + server.address().to_string() + "/files/page.html"};
  if (::geteuid() == 0) arguments.emplace_back("--no-sandbox");
  // It keeps to its own folder, and away from the desktop's services.
  const Words environment{
      "HOME=" + home.path(""), "TMPDIR=" + home.path(""),
      "DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:"};
  Program browser("chromium", arguments, {.environment = environment, .is_example = false});

  ManualLoop clock;
  drive_until(clock, [&] { return browser.errors().contains("verdict: "); });
  browser.signal(SIGTERM);
  browser.wait();
  server.stop();
  EXPECT_EQ(server.errors(), "");
  return browser.errors();
}

TEST(Chromium, LoadsAPageAndExchangesMessages) {
  EXPECT_THAT(visit(Transport::automatic, false),
              HasSubstr("verdict: http/1.1, permessage-deflate, code 4000, clean true"));
}

using ChromiumOverTls = BackendTest;
SEINE_ON_EVERY_BACKEND(ChromiumOverTls);

TEST_P(ChromiumOverTls, SpeaksHttp2AndStillOpensAWebSocket) {
  EXPECT_THAT(visit(GetParam(), true),
              HasSubstr("verdict: h2, permessage-deflate, code 4000, clean true"));
}

}  // namespace
}  // namespace seine::test
