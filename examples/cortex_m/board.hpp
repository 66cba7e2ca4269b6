// The little that the example needs of its board.
#pragma once

/// Writes to the debugger's console.
void print(const char* text);

/// The application. Its result becomes QEMU's exit status.
bool run_application();
