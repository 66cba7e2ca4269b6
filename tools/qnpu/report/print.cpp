#include "report/print.hpp"

#include <cstdio>

#include "common.hpp"

namespace qnpu::tool {

void print_line(const std::string& line) {
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

void print_warning(const std::string& message) {
  std::fflush(stdout);
  std::fprintf(stderr, "qnpu: %s\n", printable(message).c_str());
}

}  // namespace qnpu::tool
