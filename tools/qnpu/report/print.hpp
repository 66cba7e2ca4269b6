// Lines for the user. Whatever a terminal would obey is written as an escape.
#pragma once

#include <condition_variable>
#include <string>
#include <thread>
#include <vector>

namespace qnpu::tool {

/// Writes a line, or several, to the standard output.
void print_line(const std::string& line);
/// Writes "qnpu: message" to the standard error.
void print_warning(const std::string& message);

/// Of a long list, the first ten and a sentence that counts the rest.
std::vector<std::string> first_few(const std::vector<std::string>& sentences);
void print_warnings(const std::vector<std::string>& sentences);

/// While one lives, what its thread prints is kept here instead, with the report in its other
/// forms.
class Transcript {
 public:
  Transcript();
  Transcript(const Transcript&) = delete;
  Transcript& operator=(const Transcript&) = delete;
  ~Transcript();

  /// Null while there is none.
  static Transcript* current();

  std::string text;
  std::vector<std::string> warnings;
  /// The lines of `--json`.
  std::vector<std::string> records;
  std::string html;
};

/// Says how far the work has come, such as "checked layer 9 of 84".
void show_progress(const std::string& text);

/// While it lives, a terminal's last line has the seconds so far and the latest `show_progress`,
/// once the work has taken a second. So no command can run long in silence.
class ProgressLine {
 public:
  explicit ProgressLine(const std::string& command);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

 private:
  void redraw_until_done(const std::string& command);

  bool is_done_ = false;
  std::condition_variable done_;
  std::thread painter_;
};

}  // namespace qnpu::tool
