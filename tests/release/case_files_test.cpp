#include <gtest/gtest.h>

#include <fstream>
#include <string>

#include "qnpu/check/check_case.hpp"
#include "qnpu/io/case_file.hpp"

namespace qnpu {
namespace {

TEST(CaseFormat1, OpensWholeAndGivesTheReleasedVerdicts) {
  std::ifstream verdicts(QNPU_TEST_DATA "/release-0.1/verdicts.txt");
  std::string verdict;
  std::string cause;
  io::for_each_case(QNPU_TEST_DATA "/release-0.1/cases.jsonl", {}, [&](const io::CaseEntry& entry) {
    ASSERT_TRUE(verdicts >> verdict >> cause) << entry.place;
    ASSERT_TRUE(entry.call) << entry.place << ": " << entry.error;
    const CaseReport report = check_case(*entry.call);
    EXPECT_EQ(name(report.verdict), verdict) << entry.name;
    EXPECT_EQ(report.diagnosis.cause, cause == "-" ? "" : cause) << entry.name;
  });
  EXPECT_FALSE(verdicts >> verdict) << "a case is missing";
}

}  // namespace
}  // namespace qnpu
