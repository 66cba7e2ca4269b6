#include "command_line.hpp"

int main(int argc, char** argv) {
  return qnpu::tool::run_program({argv + 1, argv + argc});
}
