// A library to preload, which hides from a process the instructions beyond the tier in
// QNPU_BENCH_ISA. Most peers have no setting for that, but all of them ask CPUID, which Linux can
// make fault.
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

/// Bits of CPUID's answer for one leaf and subleaf.
struct Features {
  /// The tiers that lack them, each between spaces.
  std::string_view tiers;
  unsigned leaf, subleaf;
  unsigned eax, ebx, ecx, edx;
};

/// Compilers have different names for these.
constexpr unsigned amx_and_float16 = 0xfU << 22;

constexpr Features hidden_features[] = {
    {" sse2 ", 1, 0, 0, 0, bit_AVX | bit_FMA | bit_F16C, 0},
    {" sse2 ", 7, 0, 0, bit_AVX2, 0, 0},
    {" sse2 avx2 avx512-vnni ", 7, 1, bit_AVXVNNI | bit_AVX512BF16, 0, 0, ~0U},
    {" sse2 avx2 avx-vnni ", 7, 0, 0, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL,
     bit_AVX512VNNI, 0},
    {" sse2 avx2 avx-vnni avx512-vnni ", 7, 0, 0, 0, bit_AVX512VBMI | bit_AVX512VBMI2,
     amx_and_float16},
};

char tier[32] = {};

bool allow_cpuid(bool is_allowed) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed ? 1 : 0) == 0;
}

void answer_cpuid(int /*signal*/, siginfo_t* info, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* instruction = reinterpret_cast<const unsigned char*>(registers[REG_RIP]);
  if (info->si_code != SI_KERNEL || instruction[0] != 0x0f || instruction[1] != 0xa2) {
    std::signal(SIGSEGV, SIG_DFL);
    return;
  }
  const auto leaf = static_cast<unsigned>(registers[REG_RAX]);
  const auto subleaf = leaf == 1 ? 0 : static_cast<unsigned>(registers[REG_RCX]);
  Features answer{};
  allow_cpuid(true);
  __cpuid_count(leaf, subleaf, answer.eax, answer.ebx, answer.ecx, answer.edx);
  allow_cpuid(false);
  for (const Features& row : hidden_features) {
    if (row.leaf == leaf && row.subleaf == subleaf &&
        row.tiers.find(tier) != std::string_view::npos) {
      answer.eax &= ~row.eax;
      answer.ebx &= ~row.ebx;
      answer.ecx &= ~row.ecx;
      answer.edx &= ~row.edx;
    }
  }
  registers[REG_RAX] = answer.eax;
  registers[REG_RBX] = answer.ebx;
  registers[REG_RCX] = answer.ecx;
  registers[REG_RDX] = answer.edx;
  registers[REG_RIP] += 2;
}

[[gnu::constructor]] void hide_features() {
  const char* name = std::getenv("QNPU_BENCH_ISA");
  std::snprintf(tier, sizeof(tier), " %s ", name != nullptr ? name : "");
  struct sigaction action = {};
  action.sa_sigaction = answer_cpuid;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  if (!allow_cpuid(false)) {
    std::fputs("bench: CPUID cannot fault here, so of the peers only oneDNN is held to the tier\n",
               stderr);
  }
}

}  // namespace
