#pragma once

#include "seine/channel/file_region.hpp"

namespace seine::detail {

/// The error for a file that has ended where `rest` begins, or earlier.
Error truncation_of(const FileRegion& rest);

}  // namespace seine::detail
