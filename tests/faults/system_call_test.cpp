#include <gmock/gmock.h>
#include <netdb.h>

#include <cstdio>
#include <filesystem>
#include <map>
#include <set>

#include "faults/documented_errors.hpp"
#include "faults/scenarios.hpp"
#include "faults/sweep.hpp"
#include "io/system.hpp"

namespace seine::test {
namespace {

using ::testing::IsEmpty;

/// At each site in a scenario, the first calls meet every fault, and the next ones a few each.
constexpr unsigned calls_with_every_fault = 2;
constexpr unsigned calls_with_any_fault = 12;
constexpr std::size_t stride = 8;

std::vector<Scenario> system_call_scenarios() {
  std::vector<Scenario> all = socket_scenarios();
  std::ranges::copy(loop_scenarios(), std::back_inserter(all));
  return all;
}

std::vector<Fault> faults_for(const std::vector<Call>& calls) {
  std::vector<Fault> chosen;
  std::map<std::pair<std::string_view, const void*>, unsigned> counts;
  for (const Call& call : calls) {
    const unsigned skipped = counts[{call.name, call.site}]++;
    if (call.name == allocation || skipped >= calls_with_any_fault) continue;
    const DocumentedErrors* row = errors_of(call.name);
    if (!row) throw std::runtime_error("the table has no row for " + std::string(call.name));
    const std::vector<Fault> faults = row->faults_at(call.site, skipped);
    const std::size_t step = skipped < calls_with_every_fault ? 1 : std::min(stride, faults.size());
    for (std::size_t i = skipped % step; i < faults.size(); i += step) chosen.push_back(faults[i]);
  }
  return chosen;
}

using SystemCalls = ScenarioTest;
SEINE_ON_EVERY_SCENARIO(SystemCalls, system_call_scenarios());

TEST_P(SystemCalls, MayFail) {
  const auto& [scenario, transport] = GetParam();
  expect_no_complaints(sweep(scenario, transport, faults_for(record(scenario, transport))));
}

TEST(LookUp, CallsAHostUnknownOnlyIfTheResolverSaysSo) {
  const auto error_after = [](int status) {
    const Fault fault{.call = {"getaddrinfo"}, .error = status};
    injector::arm(&fault, nullptr);
    const Result<std::vector<Address>> found = io::look_up("localhost", 0);
    injector::disarm();
    return found ? std::error_code() : found.error().code();
  };
  EXPECT_EQ(error_after(EAI_NONAME), Errc::unknown_host);
  EXPECT_EQ(error_after(EAI_AGAIN), Errc::resolve_failed);
  EXPECT_EQ(error_after(EAI_FAIL), Errc::resolve_failed);
  EXPECT_EQ(error_after(EAI_MEMORY), std::errc::not_enough_memory);
}

TEST(DatagramBind, GoesOnOnlyIfTheKernelLacksMulticastAll) {
  ManualLoop loop({.transport = Transport::epoll});
  const auto bind_with = [&](const Fault& fault) {
    injector::arm(&fault, nullptr);
    const Future<Channel> bound =
        DatagramBootstrap{}.group(loop).handler([](Pipeline&) {}).bind(loopback());
    drive_until(loop, [&] { return bound.is_done(); });
    EXPECT_TRUE(injector::has_fired());
    injector::disarm();
    return bound.result() ? "bound" : bound.result().error().message();
  };
  Fault fault{.call = {"setsockopt"}, .error = EPERM};
  while (!bind_with(fault).contains("IP_MULTICAST_ALL")) ASSERT_LT(++fault.skipped, 10U);
  fault.error = ENOPROTOOPT;
  EXPECT_EQ(bind_with(fault), "bound");
}

TEST(DocumentedErrors, AreEachInjected) {
  if (!can_start(transports().front())) GTEST_SKIP() << "io_uring is denied";
  std::set<std::pair<std::string_view, int>> missing;
  for (const DocumentedErrors& row : documented_errors()) {
    for (const Fault& fault : row.faults_at(nullptr, 0)) missing.emplace(row.call, fault.error);
  }
  std::printf("%zu errors of %zu calls\n", missing.size(), documented_errors().size());
  for (const Transport transport : transports()) {
    for (const Scenario& scenario : system_call_scenarios()) {
      std::vector<Fault> faults = faults_for(record(scenario, transport));
      auto wanted = missing;
      std::erase_if(faults, [&](const Fault& fault) {
        return wanted.erase({fault.call.name, fault.error}) == 0;
      });
      const std::vector<Outcome> outcomes = sweep(scenario, transport, faults);
      for (std::size_t i = 0; i < faults.size(); ++i) {
        if (outcomes[i].fired) missing.erase({faults[i].call.name, faults[i].error});
      }
    }
  }
  EXPECT_THAT(missing, IsEmpty());
}

/// The functions of C and of liburing that the core library imports.
std::set<std::string> imports() {
  const std::filesystem::path library =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / SEINE_CORE_FROM_HERE;
  const std::string command = SEINE_NM " -u -P '" + library.string() + "'";
  // NOLINTNEXTLINE(bugprone-command-processor): both paths come from the build
  const std::unique_ptr<FILE, int (*)(FILE*)> output(::popen(command.c_str(), "r"), &::pclose);
  std::set<std::string> names;
  for (std::array<char, 4096> line{}; std::fgets(line.data(), line.size(), output.get());) {
    std::string_view name = line.data();
    if (!name.contains(" U")) continue;
    name = name.substr(0, name.find(' '));
    // What _FORTIFY_SOURCE makes of a call.
    if (name.starts_with("__") && name.ends_with("_chk")) name = name.substr(2, name.size() - 6);
    if (name.starts_with("_ZNSt6thread15_M_start_thread")) name = "pthread_create";
    if (!name.starts_with('_')) names.emplace(name);
  }
  return names;
}

TEST(DocumentedErrors, CoverEveryCallThatTheLibraryImports) {
  const auto makes_no_system_call = ::testing::MatchesRegex(
      "(mem|str|inet_|hton|ntoh|pthread_(mutex|cond|once|self)).*|bcmp|abort|dladdr|free(addrinfo)?"
      "|"
      "gai_strerror|(get|unset)env|ldexp|log|sig(add|empty)set|to(lower|upper)");
  // These fail only for arguments that Seine cannot pass, or if 2^64 wake-ups go unread.
  const auto cannot_fail =
      ::testing::AnyOf("eventfd_write", "geteuid", "getpid", "io_uring_queue_exit", "malloc_trim",
                       "munmap", "pthread_sigmask", "sched_yield", "time");
  // The standard library resumes a sleep, and a line that cannot be logged has nowhere else to go.
  const auto needs_no_handling =
      ::testing::AnyOf("nanosleep", "stderr", "fprintf", "fputs", "fwrite");

  std::set<std::string> names = imports();
  for (const DocumentedErrors& row : documented_errors()) {
    if (row.call.contains(':')) continue;
    EXPECT_EQ(names.erase(std::string(row.call)), 1U) << row.call << " is not imported";
  }
  for (const std::string& name : names) {
    EXPECT_TRUE(::testing::Value(name, AnyOf(makes_no_system_call, cannot_fail, needs_no_handling)))
        << name << " has no row in documented_errors.cpp";
  }
}

}  // namespace
}  // namespace seine::test
