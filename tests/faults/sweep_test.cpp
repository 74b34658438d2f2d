// The sweep must see each kind of flaw. These scenarios have one each, in their path for an error.

#include "faults/sweep.hpp"

#include <gmock/gmock.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cstdlib>

namespace seine::test {
namespace {

using ::testing::HasSubstr;

bool call_fails() { return !Descriptor(::eventfd(0, 0)); }

std::string complaint_about(void (*run)(Trial&), Span span = Span::once, bool is_harmless = false) {
  const Scenario scenario{"Flawed", run};
  record(scenario, Transport::epoll);
  const Fault fault{.call = {"eventfd"}, .error = EMFILE, .span = span, .is_harmless = is_harmless};
  return sweep(scenario, Transport::epoll, {fault}).front().complaint;
}

void fails_well(Trial& /*trial*/) {
  if (call_fails()) Error(std::errc::too_many_files_open).with_context("eventfd").raise();
}

TEST(Sweep, AcceptsAnErrorThatSaysWhereAndWhy) { EXPECT_EQ(complaint_about(fails_well), ""); }

TEST(Sweep, SeesALossToAFaultThatIsHarmless) {
  EXPECT_THAT(complaint_about(fails_well, Span::once, true), HasSubstr("it was cut short"));
}

TEST(Sweep, SeesAnErrorWithoutItsOperation) {
  const auto run = [](Trial&) {
    if (call_fails()) Error(std::errc::too_many_files_open).raise();
  };
  EXPECT_THAT(complaint_about(run), HasSubstr("no error says where and why"));
}

TEST(Sweep, SeesALeakedDescriptor) {
  const auto run = [](Trial& trial) {
    if (call_fails()) trial.require(::dup(STDERR_FILENO) >= 0, "set-up");
  };
  EXPECT_THAT(complaint_about(run), HasSubstr("a descriptor is left"));
}

TEST(Sweep, SeesLeakedMemory) {
  const auto run = [](Trial&) {
    static std::vector<int> kept;
    if (call_fails()) kept.push_back(1);
  };
  EXPECT_THAT(complaint_about(run), HasSubstr("memory is left"));
}

TEST(Sweep, SeesALostCompletion) {
  const auto run = [](Trial& trial) {
    static Completion kept;
    if (call_fails()) kept = trial.completion();
  };
  EXPECT_THAT(complaint_about(run), HasSubstr("a completion did not run exactly once"));
}

TEST(Sweep, SeesASpin) {
  const auto run = [](Trial&) {
    while (call_fails()) {
    }
  };
  EXPECT_THAT(complaint_about(run, Span::lasting), HasSubstr("it spins"));
}

TEST(Sweep, SeesADeath) {
  const auto run = [](Trial&) {
    if (call_fails()) std::_Exit(EXIT_FAILURE);
  };
  EXPECT_THAT(complaint_about(run), HasSubstr("the process ended"));
}

}  // namespace
}  // namespace seine::test
