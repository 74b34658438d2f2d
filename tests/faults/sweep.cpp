#include "faults/sweep.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>

#include "io/symbols.hpp"
#include "support/coverage.hpp"

namespace seine::test {
namespace {

constexpr int most_complaints = 4;

/// What the child leaves for its parent.
struct Progress {
  /// The fault that it is running, or has complained of.
  std::size_t index;
  Verdict verdict;
  std::array<bool, 1 << 15> fired;
};

std::string describe(const Fault& fault) {
  constexpr std::array spans{"once", "thrice", "for a while"};
  std::ostringstream text;
  text << fault.call.name << " number " << fault.skipped + 1;
  if (fault.call.site) text << ' ' << io::describe_function(fault.call.site);
  const char* const name = ::strerrorname_np(fault.error);
  text << " fails " << spans.at(static_cast<std::size_t>(fault.span)) << " with "
       << (name ? name : std::to_string(fault.error));
  return text.str();
}

[[noreturn]] void run_child(const Scenario& scenario, Transport transport,
                            const std::vector<Fault>& faults, Progress& progress) {
  for (; progress.index < faults.size(); ++progress.index) {
    ::alarm(patience.count());
    progress.verdict = run_trial(scenario, transport, &faults[progress.index]);
    progress.fired.at(progress.index) = progress.verdict.fired;
    if (progress.verdict.complaint[0]) break;
  }
  save_line_counts();
  std::_Exit(0);
}

}  // namespace

std::vector<Call> record(const Scenario& scenario, Transport transport) {
  std::vector<Call> calls;
  // The second time, without what a process does only once.
  for (int run = 0; run < 2; ++run) {
    calls.clear();
    const Verdict verdict = run_trial(scenario, transport, nullptr, &calls);
    if (verdict.complaint[0]) {
      throw std::runtime_error(scenario.name + std::string(" fails without a fault: ") +
                               verdict.complaint.data());
    }
  }
  return calls;
}

std::vector<Fault> allocation_faults(std::vector<Call> calls) {
  constexpr unsigned kept_at_each_end = 12;
  std::erase_if(calls, [](const Call& call) { return call.name != allocation; });
  const auto is_inside_row = [&](unsigned n) {
    return n >= kept_at_each_end && n + kept_at_each_end < calls.size() &&
           std::all_of(
               &calls[n - kept_at_each_end], &calls[n + kept_at_each_end],
               [&](const Call& near) { return near == calls[n]; });
  };
  std::vector<Fault> faults;
  for (unsigned n = 0; n < calls.size(); ++n) {
    if (is_inside_row(n)) continue;
    for (const Span span : {Span::once, Span::lasting})
      faults.push_back({.call = {allocation}, .skipped = n, .error = ENOMEM, .span = span});
  }
  return faults;
}

std::vector<Outcome> sweep(const Scenario& scenario, Transport transport,
                           const std::vector<Fault>& faults) {
  const auto unmap = [](Progress* shared) { ::munmap(shared, sizeof *shared); };
  const std::unique_ptr<Progress, decltype(unmap)> progress(::new (
      ::mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
                                                                Progress{});
  const TemporaryFolder folder;
  const std::string last_words = folder.path("stderr");

  std::vector<Outcome> outcomes(faults.size());
  for (int complaints = 0; complaints < most_complaints; ++complaints) {
    const pid_t child = ::fork();
    if (child < 0) throw std::system_error(errno, std::system_category(), "fork");
    if (child == 0) {
      if (!std::freopen(last_words.c_str(), "w", stderr)) std::abort();
      std::setvbuf(stderr, nullptr, _IONBF, 0);
      run_child(scenario, transport, faults, *progress);
    }
    int status = 0;
    while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    if (progress->index >= faults.size()) break;

    std::ostringstream text;
    text << scenario.name << ", " << describe(faults[progress->index]) << ": ";
    if (status == 0) {
      text << progress->verdict.complaint.data();
    } else {
      text << "the process ended by "
           << (WIFSIGNALED(status) ? ::strsignal(WTERMSIG(status)) : "exit") << '\n'
           << std::ifstream(last_words).rdbuf();
    }
    outcomes[progress->index].complaint = text.str();
    // The call's other errors would mostly say the same.
    const Call failed = faults[progress->index++].call;
    while (failed.name != allocation && progress->index < faults.size() &&
           faults[progress->index].call == failed) {
      ++progress->index;
    }
  }
  for (std::size_t i = 0; i < faults.size(); ++i) outcomes[i].fired = progress->fired.at(i);
  return outcomes;
}

bool can_start(Transport transport) try {
  const ManualLoop probe({.transport = transport});
  return true;
} catch (const Exception&) {
  return std::getenv("CI") != nullptr;
}

void expect_no_complaints(const std::vector<Outcome>& outcomes) {
  for (const Outcome& outcome : outcomes) {
    if (!outcome.complaint.empty()) ADD_FAILURE() << outcome.complaint;
  }
  const auto fired = static_cast<std::size_t>(std::ranges::count(outcomes, true, &Outcome::fired));
  std::printf("%zu runs, of which %zu met their fault\n", outcomes.size(), fired);
  // The kernel does not split the traffic the same way each time, so a late call may not come.
  if (!::testing::Test::HasFailure()) {
    EXPECT_GT(fired, outcomes.size() / 2);
  }
}

}  // namespace seine::test
