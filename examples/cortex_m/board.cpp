// Reset, and output by Arm semihosting.
#include "board.hpp"

#include <cstdint>

namespace {

enum Request : std::uintptr_t { write_text = 0x04, report_exit = 0x18 };
enum ExitReason : std::uintptr_t { failed = 0x20023, finished = 0x20026 };

void ask_debugger(Request request, std::uintptr_t argument) {
  __asm__ volatile("mov r0, %0\n mov r1, %1\n bkpt 0xab"
                   :
                   : "r"(request), "r"(argument)
                   : "r0", "r1", "memory");
}

}  // namespace

void print(const char* text) {
  ask_debugger(write_text, reinterpret_cast<std::uintptr_t>(text));
}

extern "C" void reset() {
  ask_debugger(report_exit, run_application() ? finished : failed);
}

extern "C" void fault() {
  print("processor fault\n");
  ask_debugger(report_exit, failed);
}
