// The case reader. A small case is also written, read again, and run on two tiers that must agree.
#include <cstdlib>
#include <cstring>

#include "qnpu/io/case_file.hpp"
#include "qnpu/io/error.hpp"
#include "small.hpp"

namespace {

using namespace qnpu;
using namespace qnpu::io;

void run_twice(const Case& call, const Case& copy) {
  const Result<std::vector<Tensor>> plain = run_case(call, {Isa::reference});
  const Result<std::vector<Tensor>> fast = run_case(copy);
  bool agree = plain.ok() == fast.ok();
  for (std::size_t i = 0; agree && i < plain->size(); ++i) {
    const auto bytes = static_cast<std::size_t>((*plain)[i].bytes());
    agree = std::memcmp((*plain)[i].data(), (*fast)[i].data(), bytes) == 0;
  }
  if (!agree) {
    std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  CaseReading reading{CaseData::inputs};
  reading.may_read_files = false;
  const auto visit = [&](const CaseEntry& entry) {
    if (!entry.call || !is_small(*entry.call)) {
      return;
    }
    const std::string text = case_text(entry.name, *entry.call, entry.rounding, "");
    parse_cases(text, "copy.json", reading, [&](const CaseEntry& copy) {
      if (!copy.call) {
        std::abort();
      }
      run_twice(*entry.call, *copy.call);
    });
  };
  try {
    parse_cases({reinterpret_cast<const char*>(data), size}, "cases.json", reading, visit);
  } catch (const BadInput&) {
    return 0;
  }
  return 0;
}
