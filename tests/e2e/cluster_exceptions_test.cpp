// Checks the list of the tests that are not run on a cluster.
#include <fnmatch.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "support/cluster_mode.h"
#include "support/paths.h"
#include "support/scratch_folder.h"

namespace safegate::test {
namespace {

// Returns the first cell of each row, in the first table after the heading.
std::vector<std::string> first_column_under(const std::string& heading, const std::string& markdown) {
  std::istringstream lines(markdown);
  std::string line;
  while (std::getline(lines, line) && line != heading) {
  }
  while (std::getline(lines, line) && !line.starts_with("|-")) {
  }
  std::vector<std::string> cells;
  while (std::getline(lines, line) && line.starts_with('|')) {
    const size_t first = line.find_first_not_of("|* ");
    cells.push_back(line.substr(first, line.find_last_not_of("|* ", line.find('|', first)) + 1 - first));
  }
  return cells;
}

TEST(ClusterExceptions, AreTheRowsOfTheTableInTheManual) {
  std::vector<std::string> names;
  for (const ClusterException& exception : cluster_exceptions()) names.push_back(exception.name);
  std::erase(names, "Not about a cluster");
  const std::string manual = read_file(std::string(paths.source) + "/docs/cluster.md");
  EXPECT_EQ(first_column_under("## What differs from one node", manual), names);
}

TEST(ClusterExceptions, NameOnlyTestsThatExist) {
  std::vector<std::string> tests;
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *all.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j)
      tests.push_back(std::string(suite.name()) + "." + suite.GetTestInfo(j)->name());
  }
  for (const ClusterException& exception : cluster_exceptions()) {
    for (const std::string& pattern : exception.patterns) {
      const auto matches = [&](const std::string& test) { return ::fnmatch(pattern.c_str(), test.c_str(), 0) == 0; };
      EXPECT_TRUE(std::ranges::any_of(tests, matches)) << pattern << " matches no test";
    }
  }
}

}  // namespace
}  // namespace safegate::test
