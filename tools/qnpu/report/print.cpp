#include "report/print.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <mutex>

#include "common.hpp"

namespace qnpu::tool {
namespace {

struct Screen {
  std::mutex lock;
  std::string progress;
  bool shows_progress = false;

  void erase_progress() {
    if (shows_progress) {
      std::fputs("\r\x1b[K", stderr);
      shows_progress = false;
    }
  }
};

Screen& screen() {
  static Screen shared;
  return shared;
}

thread_local Transcript* current_transcript = nullptr;

}  // namespace

Transcript::Transcript() {
  current_transcript = this;
}

Transcript::~Transcript() {
  current_transcript = nullptr;
}

Transcript* Transcript::current() {
  return current_transcript;
}

void print_line(const std::string& line) {
  const std::lock_guard guard(screen().lock);
  screen().erase_progress();
  for (std::size_t start = 0; start <= line.size();) {
    const std::size_t end = std::min(line.find('\n', start), line.size());
    const std::string shown = printable(std::string_view(line).substr(start, end - start));
    if (current_transcript != nullptr) {
      current_transcript->text += shown + '\n';
    } else {
      std::puts(shown.c_str());
    }
    start = end + 1;
  }
}

void print_warning(const std::string& message) {
  if (current_transcript != nullptr) {
    current_transcript->warnings.push_back(printable(message));
    return;
  }
  const std::lock_guard guard(screen().lock);
  screen().erase_progress();
  std::fflush(stdout);
  std::fprintf(stderr, "qnpu: %s\n", printable(message).c_str());
}

std::vector<std::string> first_few(const std::vector<std::string>& sentences) {
  constexpr std::size_t listed = 10;
  if (sentences.size() <= listed + 1) {
    return sentences;
  }
  std::vector<std::string> shown(sentences.begin(), sentences.begin() + listed);
  shown.push_back(joined("and ", sentences.size() - listed, " more of the kind"));
  return shown;
}

void print_warnings(const std::vector<std::string>& sentences) {
  for (const std::string& sentence : first_few(sentences)) {
    print_warning(sentence);
  }
}

void show_progress(const std::string& text) {
  const std::lock_guard guard(screen().lock);
  screen().progress = text;
}

ProgressLine::ProgressLine(const std::string& command) {
  if (current_transcript == nullptr && isatty(STDERR_FILENO) != 0) {
    painter_ = std::thread([this, command] { redraw_until_done(command); });
  }
}

ProgressLine::~ProgressLine() {
  std::unique_lock guard(screen().lock);
  is_done_ = true;
  screen().erase_progress();
  guard.unlock();
  done_.notify_one();
  if (painter_.joinable()) {
    painter_.join();
  }
}

void ProgressLine::redraw_until_done(const std::string& command) {
  using namespace std::chrono_literals;
  // A line that wraps could not be erased.
  constexpr std::size_t widest = 78;
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock guard(screen().lock);
  for (auto pause = 1000ms; !done_.wait_for(guard, pause, [&] { return is_done_; });
       pause = 200ms) {
    const std::string& progress = screen().progress;
    const std::string text =
        joined("qnpu ", command, ", ", (std::chrono::steady_clock::now() - start) / 1s, " s",
               progress.empty() ? "" : ": ", progress);
    std::fprintf(stderr, "\r\x1b[K%s", printable(text.substr(0, widest)).c_str());
    screen().shows_progress = true;
  }
}

}  // namespace qnpu::tool
