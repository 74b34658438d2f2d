#pragma once

#include <cstdio>
#include <cstdlib>
#include <source_location>

#include <seine/seine.hpp>

/// Ends the program unless `condition` holds.
template <class Condition>
void check(const Condition& condition,
           std::source_location where = std::source_location::current()) {
  if (condition) return;
  std::fprintf(stderr, "%s:%u: this check has failed\n", where.file_name(), where.line());
  std::_Exit(EXIT_FAILURE);
}

template <class T>
bool fails_with(const seine::Error& expected, const seine::Result<T>& result) {
  return !result && result.error() == expected;
}

template <class Call>
bool throws(const seine::Error& expected, Call call) {
  try {
    static_cast<void>(call());
  } catch (const seine::Exception& thrown) {
    return thrown.error() == expected;
  }
  return false;
}
