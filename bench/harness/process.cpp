#include "harness/process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <stdexcept>

namespace bench {

Process::Process(std::vector<std::string> command) : program_(command.front()) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) {
    arguments[i] = command[i].data();
  }
  int down[2];
  int up[2];
  if (pipe(down) != 0 || pipe(up) != 0) {
    throw std::runtime_error("cannot open pipes to " + program_);
  }
  for (const int end : {down[0], down[1], up[0], up[1]}) {
    fcntl(end, F_SETFD, FD_CLOEXEC);
  }
  child_ = fork();
  if (child_ < 0) {
    throw std::runtime_error("cannot start " + program_);
  }
  if (child_ == 0) {
    dup2(down[0], STDIN_FILENO);
    dup2(up[1], STDOUT_FILENO);
    execvp(arguments[0], arguments.data());
    std::perror(arguments[0]);
    _exit(1);
  }
  close(down[0]);
  close(up[1]);
  input_ = fdopen(down[1], "w");
  output_ = fdopen(up[0], "r");
}

Process::~Process() {
  std::fclose(input_);
  std::fclose(output_);
  waitpid(child_, nullptr, 0);
}

void Process::write_line(const std::string& line) {
  const auto previous = std::signal(SIGPIPE, SIG_IGN);  // `read_line` reports a child's end
  std::fprintf(input_, "%s\n", line.c_str());
  std::fflush(input_);
  std::signal(SIGPIPE, previous);
}

std::string Process::read_line() {
  std::string line;
  for (int letter = std::fgetc(output_); letter != '\n'; letter = std::fgetc(output_)) {
    if (letter == EOF) {
      throw std::runtime_error(program_ + " ended without an answer");
    }
    line += static_cast<char>(letter);
  }
  return line;
}

TemporaryFolder::TemporaryFolder() {
  std::string name = (std::filesystem::temp_directory_path() / "qnpu-bench-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) {
    throw std::runtime_error("cannot create " + name);
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace bench
