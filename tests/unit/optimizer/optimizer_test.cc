#include "optimizer/optimizer.h"

#include <string>

#include <gtest/gtest.h>

#include "support/analyzer/sample_queries.h"

namespace headrace {
namespace {

PlanPtr optimized(std::string_view sql) { return optimize(analyze_sql(sql), Settings{}); }

// The optimized plan without its column ids, after a line break so that expectations line up.
std::string plan_text(std::string_view sql) {
  std::string text = "\n" + to_string(*optimized(sql));
  for (size_t mark = text.find('#'); mark != std::string::npos; mark = text.find('#', mark)) {
    text.erase(mark, text.find_first_not_of("0123456789", mark + 1) - mark);
  }
  return text;
}

TEST(Optimizer, FoldsConstantsMergesProjectionsAndPrunesTheScan) {
  EXPECT_EQ(plan_text("SELECT next * (1 + 2) AS n FROM (SELECT id + 1 AS next, name FROM items) WHERE 1 < 2"),
            R"(
Project [((id + 1) * 3) AS n]
+- Scan items [id]
)");
}

TEST(Optimizer, LeavesAFailingConstantToTheRowsThatReachIt) {
  EXPECT_EQ(condition_of([] { optimized("SELECT CASE WHEN id < 0 THEN 1 / 0 END FROM items"); }), "no error");
}

TEST(Optimizer, DoesNotComputeAnExpressionTwice) {
  EXPECT_EQ(plan_text("SELECT next * next AS n FROM (SELECT id + 1 AS next FROM items)"), R"(
Project [(next * next) AS n]
+- Project [(id + 1) AS next]
   +- Scan items [id]
)");
}

TEST(Optimizer, ComputesOnceWhatBothAFilterAndTheResultNeed) {
  EXPECT_EQ(
      plan_text(
          "SELECT j, 1 / id AS r FROM (SELECT id, upper(name) AS j FROM items) WHERE id > 0 AND j > 'A'"),
      R"(
Project [j, (1.0 / cast(id as double)) AS r]
+- Filter (j > A)
   +- Project [id, upper(name) AS j]
      +- Filter (id > 0)
         +- Scan items [id, name]
)");
}

TEST(Optimizer, MovesBelowAWatermarkOnlyWhatDoesNotReadTheEventTime) {
  EXPECT_EQ(plan_text("SELECT paid FROM views WHERE paid > 0 AND CAST(shown AS STRING) > ad"), R"(
Project [paid]
+- Filter (cast(shown as string) > ad)
   +- EventTimeWatermark shown, 5000 ms
      +- Filter ((paid > 0) AND (ad IS NOT NULL))
         +- Scan views [ad, shown, paid]
)");
}

TEST(Optimizer, KeepsAWindowRightBelowItsAggregate) {
  EXPECT_EQ(
      plan_text(
          "SELECT n FROM (SELECT w, ad, count(*) AS n, max(paid) FROM (SELECT window(shown, 10, 5) AS w, * "
          "FROM views) GROUP BY w, ad) WHERE ad = 'a'"),
      R"(
Project [count(1) AS n]
+- Aggregate [window AS w, ad], [count(1) AS count(1), max(paid) AS max(paid)]
   +- TimeWindow shown, length 10 us, slide 5 us, offset 0 us AS window
      +- EventTimeWatermark shown, 5000 ms
         +- Filter (ad = a)
            +- Scan views [ad, shown, paid]
)");
}

TEST(Optimizer, DropsUnusedAggregatesOnlyFromABatch) {
  const PlanPtr plan = optimized("SELECT n FROM (SELECT count(*) AS n, max(price) FROM items GROUP BY name)");
  EXPECT_EQ(find_node<plan::Aggregate>(*plan)->as<plan::Aggregate>()->aggregates.size(), 1);
}

TEST(Optimizer, InfersFiltersForBothSidesOfAnInnerJoin) {
  EXPECT_EQ(plan_text("SELECT * FROM (SELECT ad, shown FROM views), clicks WHERE ad = target AND ad > 'a'"),
            R"(
Join Inner, [ad = target]
:- EventTimeWatermark shown, 5000 ms
:  +- Filter ((ad > a) AND (ad IS NOT NULL))
:     +- Scan views [ad, shown]
+- EventTimeWatermark clicked, 5000 ms
   +- Filter ((target IS NOT NULL) AND (target > a))
      +- Scan clicks [target, clicked]
)");
}

TEST(Optimizer, LeavesThePreservedSideOfAnOuterJoinWhole) {
  EXPECT_EQ(plan_text("SELECT * FROM views LEFT JOIN clicks ON ad = target AND paid = 1"), R"(
Join LeftOuter, [ad = target], (paid = 1)
:- EventTimeWatermark shown, 5000 ms
:  +- Scan views [ad, shown, paid]
+- EventTimeWatermark clicked, 5000 ms
   +- Filter (target IS NOT NULL)
      +- Scan clicks [target, clicked]
)");
}

TEST(Optimizer, MakesAJoinInnerOnlyIfTheFilterRemovesItsPaddedRows) {
  const auto type_under = [](const std::string& filter) {
    const PlanPtr plan =
        optimized("SELECT a.id FROM items a LEFT JOIN items b ON a.id = b.id WHERE " + filter);
    return find_node<plan::Join>(*plan)->as<plan::Join>()->type;
  };
  EXPECT_EQ(type_under("b.price > 1"), JoinType::kInner);
  EXPECT_EQ(type_under("b.price IS NULL"), JoinType::kLeftOuter);
  EXPECT_EQ(type_under("b.price > 1 OR a.price > 1"), JoinType::kLeftOuter);
}

}  // namespace
}  // namespace headrace
