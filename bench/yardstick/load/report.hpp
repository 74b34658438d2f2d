#pragma once

#include <iomanip>
#include <sstream>
#include <string>
#include <string_view>

#include "options.hpp"

namespace load {

/// The figures of a run, as one JSON object.
class Report {
 public:
  explicit Report(Workload workload) {
    members_ << std::fixed << "\"workload\":" << std::quoted(name_of(workload));
  }

  void add(std::string_view key, std::string_view value) {
    members_ << ',' << std::quoted(key) << ':' << std::quoted(value);
  }

  void add(std::string_view key, double value, int decimals = 0) {
    members_ << ',' << std::quoted(key) << ':' << std::setprecision(decimals) << value;
  }

  [[nodiscard]] std::string json() const { return '{' + members_.str() + '}'; }

 private:
  std::ostringstream members_;
};

}  // namespace load
