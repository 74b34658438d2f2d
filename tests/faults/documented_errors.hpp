#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "faults/injector.hpp"

namespace seine::test {

/// The errors that the manual gives for a call, by what Seine must make of them.
struct DocumentedErrors {
  /// The function that the library imports. A colon adds a use that has errors of its own, and
  /// `request:` is an operation in a ring.
  std::string_view call;
  /// Nothing may be lost to one of these, or to a few in a row.
  std::vector<int> passing = {};
  /// Nothing may be lost even if it lasts, and the loop must not spin meanwhile.
  std::vector<int> outlasted = {};
  /// It may fail the operation or its channel. If it lasts, the loop must not spin.
  std::vector<int> shortages = {};
  /// It may fail the operation or its channel.
  std::vector<int> others = {};
  /// What Seine says in place of an error's own text. Zero stands for any error.
  std::vector<std::pair<int, std::string_view>> told_as = {};

  /// A fault for each error, and another for each that can repeat.
  [[nodiscard]] std::vector<Fault> faults_at(const void* site, unsigned skipped) const;
};

const std::vector<DocumentedErrors>& documented_errors();

/// Null if the table has no such row.
const DocumentedErrors* errors_of(std::string_view call);

}  // namespace seine::test
