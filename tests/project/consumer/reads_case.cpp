// A user's program that reads a case with the installed qnpu::io, and checks it.
#include <qnpu/check/check_case.hpp>
#include <qnpu/io.hpp>

int main() {
  const char* text = R"({"op": "relu",
    "inputs": [{"dtype": "int8", "shape": [2], "scale": 1, "data": [-1, 1]}],
    "outputs": [{"dtype": "int8", "shape": [2], "scale": 1, "data": [0, 1]}]})";
  bool matches = false;
  qnpu::io::parse_cases(text, "case.json", {}, [&](const qnpu::io::CaseEntry& entry) {
    matches = entry.call && qnpu::check_case(*entry.call).verdict == qnpu::Verdict::match;
  });
  return matches && !qnpu::io::is_model_file("case.json") ? 0 : 1;
}
