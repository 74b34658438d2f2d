// Which back end a loop gets.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>

#include "support/coverage.hpp"
#include "support/log_capture.hpp"
#include "support/socket_test.hpp"

namespace seine::test {
namespace {

using ::testing::AllOf;
using ::testing::ExitedWithCode;
using ::testing::HasSubstr;

class Provider : public BackendTest {
 protected:
  Provider() {
    if (const char* value = std::getenv(variable)) before_ = value;
    ::unsetenv(variable);
  }
  ~Provider() override { before_ ? set(*before_) : void(::unsetenv(variable)); }

  static void set(std::string_view value) { ::setenv(variable, std::string(value).c_str(), 1); }

 private:
  static constexpr const char* variable = "SEINE_TRANSPORT";
  std::optional<std::string> before_;
};
SEINE_ON_EVERY_BACKEND(Provider);

TEST_P(Provider, FollowsTheEnvironmentWhenAutomatic) {
  set(to_string(GetParam()));
  EXPECT_EQ(ManualLoop().transport(), GetParam());
  EXPECT_EQ(EventLoopGroup(2)[1].transport(), GetParam());
  set(GetParam() == Transport::epoll ? " EPOLL\n" : "io-uring");
  EXPECT_EQ(ManualLoop().transport(), GetParam());
}

TEST_P(Provider, LetsTheOptionsOverruleTheEnvironment) {
  for (const char* value : {"epoll", "io_uring", "nonsense"}) {
    set(value);
    EXPECT_EQ(ManualLoop(loop_options()).transport(), GetParam());
  }
}

TEST_P(Provider, TakesABlankVariableAsUnset) {
  const Transport usual = ManualLoop().transport();
  if (GetParam() == Transport::io_uring) {
    EXPECT_EQ(usual, Transport::io_uring);
  }
  for (const char* value : {"", " ", "auto"}) {
    set(value);
    EXPECT_EQ(ManualLoop().transport(), usual);
  }
}

TEST_P(Provider, NamesTheVariableAndTheChoicesForABadValue) {
  set("kqueue");
  const Error error = error_of([] { const EventLoopGroup group(1); });
  EXPECT_EQ(error, Errc::transport_unavailable);
  EXPECT_THAT(error.message(),
              AllOf(HasSubstr("SEINE_TRANSPORT"), HasSubstr("kqueue"), HasSubstr("epoll")));
}

TEST_P(Provider, FailsCleanlyAtEachDescriptorThatItLacks) {
  const std::size_t descriptors = count_descriptors();
  for (int spare = 0;; ++spare) {
    const DescriptorLimit limit(descriptors + 32);
    std::vector<Descriptor> hoard;
    while (Descriptor next{::dup(STDERR_FILENO)}) hoard.push_back(std::move(next));
    hoard.resize(hoard.size() - static_cast<std::size_t>(spare));
    std::optional<Error> error;
    try {
      const ManualLoop loop(loop_options());
    } catch (const Exception& exception) {
      error = exception.error();
    }
    hoard.clear();
    EXPECT_EQ(count_descriptors(), descriptors);
    if (!error) break;
    ASSERT_THAT(error->message(), HasSubstr("too many open files"));
    ASSERT_LT(spare, 8);
  }
}

/// Makes one system call fail in this process, as a container's filter does.
void deny(unsigned call, unsigned error) {
  std::array<sock_filter, 4> program{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, call},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | error},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog filter{.len = program.size(), .filter = program.data()};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0 ||
      ::prctl(PR_SET_SECCOMP, long{SECCOMP_MODE_FILTER}, &filter) < 0) {
    std::perror("seccomp");
    std::_Exit(2);
  }
}

/// For a child process: prints what an automatic and a forced loop come to.
[[noreturn]] void report_when_denied(unsigned call, unsigned error) {
  deny(call, error);
  const LogCapture log;
  const EventLoopGroup group(2);
  const Transport used = group[1].submit([&] { return group[1].transport(); }).get();
  const Error forced = error_of([] { const ManualLoop loop({.transport = Transport::io_uring}); });
  std::fprintf(stderr, "auto: %s, %zu line: %s; forced: %s", std::string(to_string(used)).c_str(),
               log.lines().size(), log.lines().at(0).c_str(), forced.message().c_str());
  save_line_counts();
  std::_Exit(forced == Errc::transport_unavailable ? 0 : 1);
}

// Pitfall: set-up denied
TEST_P(Provider, FallsBackOnceOrFailsWhereIoUringIsDenied) {
  if (GetParam() != Transport::io_uring) GTEST_SKIP() << "only io_uring can be denied";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const std::string report = "auto: epoll, 1 line: .*falling back to epoll; forced: io_uring .*";
  EXPECT_EXIT(report_when_denied(SYS_io_uring_setup, EPERM), ExitedWithCode(0),
              report + "operation not permitted");
  EXPECT_EXIT(report_when_denied(SYS_io_uring_setup, EINVAL), ExitedWithCode(0),
              report + "Linux 6.1");
  EXPECT_EXIT(report_when_denied(SYS_io_uring_register, EPERM), ExitedWithCode(0),
              report + "io_uring_register");
  EXPECT_EXIT(report_when_denied(SYS_io_uring_enter, EPERM), ExitedWithCode(0),
              report + "io_uring_enter");
}

}  // namespace
}  // namespace seine::test
