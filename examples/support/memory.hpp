#pragma once

#include <string>

namespace example {

/// Throws "<what> would take ..." unless `bytes` fit in half of the machine's memory, or of `ulimit -v`. Linux grants
/// more than it has, and kills the process that uses it. The size is a double so that no product of extents overflows.
void require_memory(double bytes, const std::string& what);

}  // namespace example
