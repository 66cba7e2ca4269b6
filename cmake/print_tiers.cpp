// Prints the tiers that this processor runs, for dispatch.cmake.
#include <cstdio>

#include "qnpu/simd/isa/processor.hpp"

int main() {
  for (const qnpu::Isa isa : qnpu::all_isas) {
    if (isa > qnpu::Isa::generic && qnpu::detail::processor_has(isa)) {
      std::printf("%s ", qnpu::name(isa));
    }
  }
}
