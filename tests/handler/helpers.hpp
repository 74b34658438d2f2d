#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include <seine/testing/embedded_channel.hpp>

#include "support/probe.hpp"

namespace seine::test {

/// All of a nameless file that holds `content`.
inline FileRegion region_of(const std::string& content) {
  std::FILE* file = std::tmpfile();
  std::fwrite(content.data(), 1, content.size(), file);
  Descriptor copy(::dup(::fileno(file)));
  std::fclose(file);
  return FileRegion::of(std::move(copy)).value();
}

/// Notes `name` and the outcome of `future`, when it is done.
inline void note_outcome(Journal& journal, const std::string& name, const Future<void>& future) {
  future.add_listener([done = journal.completion(name)](const Result<void>& outcome) mutable {
    done.finish(outcome);
  });
}

}  // namespace seine::test
