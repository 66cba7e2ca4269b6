// Which tiers this processor runs, by the tests of the tier list.
#pragma once

#include "qnpu/core/isa.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace qnpu::detail {

#if defined(__x86_64__)

/// The compiler's test, which also asks whether the system saves the registers.
#define QNPU_HAS(feature) (__builtin_cpu_init(), __builtin_cpu_supports(feature) != 0)
#define QNPU_TESTED_TIERS QNPU_X86_64_TIERS

/// For the features that Clang 14's test does not know.
inline bool has_cpuid_eax_bit(unsigned leaf, unsigned subleaf, int bit) {
  unsigned registers[4] = {};
  __get_cpuid_count(leaf, subleaf, registers, registers + 1, registers + 2, registers + 3);
  return (registers[0] >> bit & 1) != 0;
}

#elif defined(__aarch64__) && defined(__linux__)

#define QNPU_TESTED_TIERS QNPU_AARCH64_TIERS

inline bool has_capability(unsigned long entry, unsigned long bit) {
  return (getauxval(entry) & bit) != 0;
}

#endif

/// Slow under a hypervisor, so ask once.
inline bool processor_has(Isa isa) {
#if defined(QNPU_TESTED_TIERS)
  // A row comes after those that it names, and may name itself.
  bool hasGeneric = true;
#define QNPU_ROW(id, name, Tag, Inherited, VectorsTag, flags, test) \
  bool has##Tag = has##Inherited && (test);                         \
  has##Tag = has##Tag && has##VectorsTag;                           \
  if (isa == Isa::id) {                                             \
    return has##Tag;                                                \
  }
  QNPU_TESTED_TIERS(QNPU_ROW)
#undef QNPU_ROW
#elif defined(QNPU_FLAGS_ALLOW)
  // With nobody to ask, the compiler flags stand for the processor.
  if (isa > Isa::generic) {
    return isa <= Isa::QNPU_FLAGS_ALLOW;
  }
#endif
  return isa <= Isa::generic;
}

#undef QNPU_HAS
#undef QNPU_TESTED_TIERS

}  // namespace qnpu::detail
