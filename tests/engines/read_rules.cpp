// read_rules ENGINE CASES, for `./dev drift`: prints each rule that is marked as read, and that
// only matching cases of the file take, with the name of one.
#include <cstdio>
#include <map>

#include "qnpu/check/check_case.hpp"
#include "qnpu/io/case_file.hpp"
#include "qnpu/io/names.hpp"
#include "support/rules.hpp"

int main(int count, char** arguments) {
  if (count != 3) {
    std::fputs("usage: read_rules ENGINE CASES\n", stderr);
    return 2;
  }
  struct Taken {
    std::string example;
    bool has_failed = false;
  };
  std::map<const qnpu::Rule*, Taken> taken;
  qnpu::io::CaseReading reading;
  reading.engine = qnpu::io::engine_named(arguments[1]);
  qnpu::io::for_each_case(arguments[2], reading, [&](const qnpu::io::CaseEntry& entry) {
    const qnpu::Rule* rule = entry.call ? qnpu::test::deciding_rule(*entry.call) : nullptr;
    if (rule != nullptr && rule->provenance == qnpu::Provenance::read) {
      const qnpu::Verdict verdict = qnpu::check_case(*entry.call).verdict;
      Taken& found = taken[rule];
      found.has_failed |= verdict != qnpu::Verdict::match && verdict != qnpu::Verdict::close;
      if (verdict == qnpu::Verdict::match) {
        found.example = entry.name;
      }
    }
  });
  for (const auto& [rule, found] : taken) {
    if (!found.has_failed && !found.example.empty()) {
      std::printf("%s, form %s: %s\n", rule->op, rule->form, found.example.c_str());
    }
  }
  return 0;
}
