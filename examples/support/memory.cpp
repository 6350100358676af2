#include "support/memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "support/text.hpp"

namespace example {

void require_memory(double bytes, const std::string& what) {
  rlimit cap{};
  getrlimit(RLIMIT_AS, &cap);
  const rlim_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const double limit = 0.5 * static_cast<double>(std::min(installed, cap.rlim_cur));
  if (bytes <= limit) return;
  throw std::runtime_error(StrCat(what, " would take ", bytes / 1e9, " GB of memory; ", limit / 1e9, " can be spared"));
}

}  // namespace example
