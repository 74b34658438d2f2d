#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "support/program.hpp"
#include "support/temporary_folder.hpp"

namespace seine::test {
namespace {

/// It logs its verdict.
constexpr std::string_view page = R"html(<!doctype html>
<meta charset="utf-8">
<script type="module">
const next = (socket, type) => new Promise((resolve, reject) => {
  socket.addEventListener(type, resolve, {once: true});
  socket.addEventListener("close", event => reject(`closed with ${event.code}`), {once: true});
});
const same = (a, b) => a.length === b.length && a.every((byte, i) => byte === b[i]);

async function check() {
  const socket = new WebSocket(`ws://${location.host}/ws`);
  socket.binaryType = "arraybuffer";
  await next(socket, "open");

  const noise = new Uint8Array(1 << 20);
  for (let i = 0; i < noise.length; i += 65536) crypto.getRandomValues(noise.subarray(i, i + 65536));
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

TEST(Chromium, LoadsAPageAndExchangesMessages) {
  const TemporaryFolder root;
  const TemporaryFolder home;
  (void)root.write("page.html", page);
  // The browser's helpers end by themselves once it has, and must do so before its folder goes.
  const Reaper reaper;
  Server server("http_server", Transport::automatic, {"--threads", "1", "--root", root.path("")});

  Words arguments{"--headless",
                  "--disable-gpu",
                  "--disable-quic",
                  "--no-first-run",
                  "--disable-background-networking",
                  "--disable-component-update",
                  "--disable-sync",
                  "--no-proxy-server",
                  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                  "--user-data-dir=" + home.path("profile"),
                  "--enable-logging=stderr",
                  "http://" + server.address().to_string() + "/files/page.html"};
  if (::geteuid() == 0) arguments.emplace_back("--no-sandbox");
  // It keeps to its own folder, and away from the desktop's services.
  const Words environment{
      "HOME=" + home.path(""), "TMPDIR=" + home.path(""),
      "DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:"};
  Program browser("chromium", arguments, {.environment = environment, .is_example = false});

  ManualLoop clock;
  drive_until(clock, [&] { return browser.errors().contains("verdict: "); });
  EXPECT_THAT(browser.errors(),
              ::testing::HasSubstr("verdict: permessage-deflate, code 4000, clean true"));
  browser.signal(SIGTERM);
  browser.wait();
  server.stop();
  EXPECT_EQ(server.errors(), "");
}

}  // namespace
}  // namespace seine::test
