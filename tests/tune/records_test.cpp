#include <bromide/error.h>
#include <bromide/tune_records.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "support/files.h"
#include "support/hash.h"
#include "support/text.h"
#include "tune/records/advice.h"
#include "tune/records/json_forms.h"
#include "tune/records/training.h"

namespace bromide::tune {
namespace {

const DeviceName kDevice{"Some GPU", "cuda sm_90"};

Record tile(uint64_t structure, int64_t rows, double us) {
  return {kDevice, {"tile", structure, {640, 480}, {{"rows", rows}}}, {}, 7, Fate::Timed, us};
}

class Stored : public ::testing::Test {
 protected:
  std::string exported(const std::string& name = "a.db") const {
    std::string text;
    Records(folder.file(name)).export_lines([&](const std::string& line) { text += line + '\n'; });
    return text;
  }

  TemporaryFolder folder;
  std::string path = folder.file("a.db");
  const std::string sample = read_file("tests/tune/samples/records-1.jsonl");
};

TEST_F(Stored, Version1OfTheLinesImportsWholeAndOnlyOnce) {
  const int64_t lines = std::ranges::count(sample, '\n');
  const ImportResult first = Records(path).import_lines(sample),
                     again = Records(path).import_lines(sample);
  EXPECT_TRUE(first.problems.empty());
  EXPECT_EQ(first.added, lines);
  EXPECT_EQ(again.added, 0);
  EXPECT_EQ(again.known, lines);
  EXPECT_EQ(exported(), sample);
}

TEST_F(Stored, Version1OfTheDatabaseOpensWhole) {
  write_file_atomically(path, read_file("tests/tune/samples/tuning-1.db"));
  EXPECT_EQ(exported(), sample);
  const std::vector<Summary> summaries = Records(path).list();
  ASSERT_EQ(summaries.size(), 1U);
  EXPECT_GT(summaries[0].tuned_us, 0);
  EXPECT_EQ(Records(path).import_lines(sample).added, 0);
}

TEST_F(Stored, DamagedLinesAreNamedAndCostNoOthers) {
  const std::string good = json_of(tile(1, 4, 10));
  const auto with = [&](const std::string& from, const std::string& to) {
    return std::string(good).replace(good.find(from), from.size(), to);
  };
  const std::vector<std::string> damaged{good.substr(0, 50),
                                         "[1, 2]",
                                         std::string("\0\xFF", 2),
                                         std::string(100000, '['),
                                         with("\"us\":10", "\"us\":-1"),
                                         with("\"us\":10", "\"us\":\"10\""),
                                         with("\"us\":10", "\"us\":1e999"),
                                         with("\"rows\":4", "\"rows\":4.5"),
                                         with("\"rows\":4", "\"rows\":18446744073709551615"),
                                         with("[640", "[-640"),
                                         with("\"timed\"", "\"great\""),
                                         with("Some GPU", "\\u001b[2J"),
                                         with("0000000000000001", "1"),
                                         with("\"bromide_record\":1", "\"bromide_record\":2"),
                                         with("\"timed\"", "\"hung\",\"confirmed\":true"),
                                         with("\"us\"", "\"parts\":[3],\"us\"")};
  const ImportResult result = Records(path).import_lines(
      concat(good, "\r\n\n", join(damaged, "\n"), '\n', json_of(tile(1, 8, 9))));
  EXPECT_EQ(result.added, 2);
  ASSERT_EQ(result.problems.size(), damaged.size());
  EXPECT_EQ(result.problems[4], "line 7: 'us' should be above 0");
}

TEST_F(Stored, AnyChangedByteOfALineIsRefusedOrKeptAsData) {
  const std::string line = sample.substr(sample.rfind("\n{") + 1);
  std::string text;
  for (size_t i = 0; i < line.size(); i += 3) {
    std::string changed = line;
    changed[i] = "0-e\"[{,'"[hash_combine(1, i) % 8];
    text += changed;
  }
  const ImportResult result = Records(path).import_lines(text);
  EXPECT_GT(result.problems.size(), 10U);
  EXPECT_EQ(std::ranges::count(exported(), '\n'), result.added);
}

TEST_F(Stored, NamesStayText) {
  Record record = tile(1, 4, 10);
  record.device.name = "x'); DROP TABLE records; --";
  Database::open(path)->confirm({record}, "\"label'");
  EXPECT_TRUE(Database::open(path)->winner(record.device, record.setting).has_value());
  EXPECT_EQ(exported().find("label"), std::string::npos);
}

TEST_F(Stored, OtherFilesAreRefusedAndLeftAlone) {
  write_file_atomically(path, "not a database, but somebody's notes");
  EXPECT_THROW(Records(path).import_lines(sample), FileError);
  EXPECT_EQ(read_file(path), "not a database, but somebody's notes");
  Sqlite(folder.file("other.db"), true).run("CREATE TABLE recipes (name)");
  EXPECT_THROW(Database::open(folder.file("other.db")), FileError);
  Database::open(folder.file("later.db"));
  Sqlite(folder.file("later.db"), false).run("PRAGMA user_version = 2");
  EXPECT_THROW(Records(folder.file("later.db")).list(), FileError);
  EXPECT_TRUE(Records(folder.file("none.db")).list().empty());
  EXPECT_FALSE(file_exists(folder.file("none.db")));
}

TEST_F(Stored, WritersAtOnceLoseAndDoubleNothing) {
  {
    std::vector<std::jthread> writers;
    for (int writer = 0; writer < 4; ++writer) {
      writers.emplace_back([&, writer] {
        const auto database = Database::open(path);
        for (int i = 0; i < 10; ++i) database->add({tile(writer, i, 1), tile(99, i, 1)});
      });
    }
  }
  EXPECT_EQ(std::ranges::count(exported(), '\n'), 50);
}

TEST_F(Stored, TheFastestWinnerIsUsedUntilARunHereReplacesIt) {
  const auto database = Database::open(path);
  const auto rows = [&](std::vector<int64_t> sizes, const DeviceName& device = kDevice) -> int64_t {
    const auto advice = advice_for(database, device, {"pipeline"});
    const Answer* answer =
        advice ? advice->answer({"tile", autoschedule::Scope::Kernel, "f", 1, sizes}) : nullptr;
    return answer != nullptr ? answer->at("rows") : 0;
  };
  database->add({tile(1, 2, 1)});
  EXPECT_EQ(rows({640, 480}), 0);
  const std::string stamp = database->stamp();
  std::vector<Record> pooled{tile(1, 4, 20), tile(1, 8, 10)};
  for (Record& record : pooled) record.is_confirmed = true;
  database->add(pooled);
  EXPECT_NE(database->stamp(), stamp);
  EXPECT_EQ(rows({600, 500}), 8);
  EXPECT_EQ(rows({64, 48}), 0);
  EXPECT_EQ(rows({640, 480}, {"Other GPU", kDevice.family}), 0);
  EXPECT_EQ(rows({640, 480}, {"", kDevice.family}), 8);
  database->confirm({tile(1, 16, 30)}, "");
  database->add(pooled);
  EXPECT_EQ(rows({640, 480}), 16);
}

TEST_F(Stored, TrainingLearnsWhatTheModelMissesAndTheSchedulerUsesIt) {
  if (!why_no_xgboost().empty()) GTEST_SKIP() << why_no_xgboost();
  std::vector<Record> records;
  for (uint64_t kernel = 0; kernel < 4; ++kernel) {
    for (int i = 0; i < 40; ++i) {
      const auto registers = static_cast<double>(hash_combine(kernel, i) % 128);
      const double predicted = (1.0 + kernel) * (20 - registers / 50 + 0.05 * i);
      records.push_back(tile(100 + kernel, i, predicted * (registers > 64 ? 1.5 : 1)));
      records.back().workload = kernel;
      records.back().predicted_us = predicted;
      records.back().measures = {registers, 3};
    }
  }
  Database::open(path)->add(records);
  const std::vector<Training> results = Records(path).train();
  ASSERT_EQ(results.size(), 1U);
  EXPECT_EQ(results[0].workloads, 4);
  EXPECT_GT(results[0].learned.pairs_in_order, results[0].analytic.pairs_in_order + 0.2);
  ASSERT_TRUE(results[0].is_kept);

  const auto advice = advice_for(Database::open(path), kDevice, {"pipeline"});
  const autoschedule::Question question{"tile", autoschedule::Scope::Kernel, "f", 5, {9}, {"rows"}};
  ASSERT_TRUE(advice->corrects(question));
  EXPECT_LT(advice->corrected(question, {{1}, 21, {40, 3}}),
            advice->corrected(question, {{1}, 20, {100, 3}}));
}

TEST(Correction, OneThatCouldLoopOrReadAstrayIsRefused) {
  const auto with_root = [](const char* node) {
    return correction_from_json(
        concat(R"({"measures":0,"trust":1,"trees":[[)", node, ",[-1,0.5,0,0,0]]]}"));
  };
  EXPECT_NEAR(with_root("[0,1,1,1,1]").corrected({}, 2, {}), 2 * std::exp(0.5), 1e-6);
  for (const char* node : {"[0,1,0,1,1]", "[0,1,2,1,1]", "[1,1,1,1,1]", "[0,1]"})
    EXPECT_THROW(with_root(node), FileError) << node;
}

}  // namespace
}  // namespace bromide::tune
