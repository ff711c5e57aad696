// ONNX's own tests of single operators, read from BROMIDE_ONNX_TESTS or from where Debian's
// libonnx-testdata puts them. The reference evaluator runs them all. A back end runs every Nth,
// or all if BROMIDE_ONNX_ALL is set.
#include <algorithm>
#include <cmath>
#include <set>

#include "frontend/text/parse.h"
#include "frontend/text/print.h"
#include "io/arrays/source.h"
#include "onnx/models.h"
#include "standin/targets.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

using network::Data;

// What docs/networks.md says is not supported. Each such case must be refused in these words.
constexpr const char* kLimits[] = {"the element type", "must be a tensor", "training mode"};

struct Case {
  std::string name;
  network::Model model;
  std::map<std::string, Data> inputs;
  std::vector<Data> outputs;
};

std::string suite_folder() {
  const std::string given = environment("BROMIDE_ONNX_TESTS");
  return given.empty() ? "/usr/share/libonnx-testdata/data" : given;
}

bool is_limit(const std::string& message) {
  return std::any_of(std::begin(kLimits), std::end(kLimits),
                     [&](const char* words) { return message.find(words) != std::string::npos; });
}

void read_data(Case& test, const std::string& folder) {
  const auto tensor = [&](const char* kind, size_t i) {
    return network::parse_tensor(read_file(concat(folder, "/test_data_set_0/", kind, i, ".pb")));
  };
  for (network::Input& input : test.model.inputs) {
    Data data = tensor("input_", test.inputs.size());
    data.type = input.type;  // NumPy wrote bf16 as u16.
    // A few cases declare another shape than their data has.
    input.dims.resize(data.dims.size());
    for (size_t i = 0; i < data.dims.size(); ++i) input.dims[i].value = data.dims[i];
    test.inputs[input.name] = data;
  }
  for (size_t i = 0; i < test.model.outputs.size(); ++i)
    test.outputs.push_back(tensor("output_", i));
}

// The suite passes shapes and axes as inputs, where real models have constants.
void fix_steering_inputs(Case& test) {
  while (true) {
    try {
      network::import(test.model);
      return;
    } catch (const network::NeedsConstant& error) {
      if (std::erase_if(test.model.inputs, [&](const network::Input& input) {
            return input.name == error.tensor;
          }) == 0) {
        throw;
      }
      test.model.constants[error.tensor] = test.inputs.at(error.tensor);
    }
  }
}

struct Suite {
  std::vector<Case> cases;
  std::vector<std::string> beyond_limits, failures;
};

Suite read_suite() {
  Suite suite;
  const std::vector<std::string> supported = network::supported_operators();
  const auto is_supported = [&](const network::Node& node) {
    return std::binary_search(supported.begin(), supported.end(), node.type);
  };
  for (const char* group : {"node", "pytorch-converted", "pytorch-operator"}) {
    for (const std::string& name : list_folder(join_path(suite_folder(), group))) {
      try {
        const std::string folder = concat(suite_folder(), '/', group, '/', name);
        Case test{name, network::read_model(folder + "/model.onnx")};
        if (!std::all_of(test.model.nodes.begin(), test.model.nodes.end(), is_supported)) continue;
        read_data(test, folder);
        fix_steering_inputs(test);
        suite.cases.push_back(std::move(test));
      } catch (const Error& error) {
        // These spell out an operator that is not supported, and compute shapes from inputs.
        const bool is_spelled_out = name.find("_expanded") != std::string::npos &&
                                    dynamic_cast<const network::NeedsConstant*>(&error) != nullptr;
        if (is_limit(error.what()) || is_spelled_out) {
          suite.beyond_limits.push_back(name);
        } else {
          suite.failures.push_back(concat(name, ": ", error.what()));
        }
      }
    }
  }
  return suite;
}

const Suite& suite() {
  static const Suite all = read_suite();
  return all;
}

// Within the suite's own tolerance.
void expect_equal(const std::string& name, Data expected, const RawBuffer& buffer) {
  if (buffer.type().is_bfloat()) expected.type = buffer.type();
  ASSERT_EQ(io::describe(buffer), io::describe(buffer_of(expected))) << name;
  const Data actual{expected.type, expected.dims,
                    std::make_shared<const std::string>(io::bytes_of(buffer))};
  // ONNX's own runner allows bf16 two units in the last place, as its data was truncated.
  const double relative = expected.type.is_bfloat() ? 1.0 / 64 : 1e-3;
  for (int64_t i = 0; i < expected.count(); ++i) {
    const double wanted = expected.real(i), got = actual.real(i);
    if (expected.element(i) == actual.element(i) || (std::isnan(wanted) && std::isnan(got)))
      continue;
    ASSERT_TRUE(expected.type.is_float() &&
                std::abs(got - wanted) <= 1e-7 + relative * std::abs(wanted))
        << name << ": element " << i << " is " << got << ", not " << wanted;
  }
}

// As one model, so that they are compiled together.
void check_together(const std::vector<const Case*>& cases, const std::string& target) {
  network::Model all{.opset = cases[0]->model.opset};
  std::vector<RawBuffer> inputs;
  for (const Case* test : cases) {
    const auto own = [&](const std::string& name) {
      return name.empty() ? name : test->name + "." + name;
    };
    for (network::Input input : test->model.inputs) {
      inputs.push_back(buffer_of(test->inputs.at(input.name)));
      input.name = own(input.name);
      for (network::Extent& extent : input.dims) extent.symbol = own(extent.symbol);
      all.inputs.push_back(input);
    }
    for (const std::string& name : test->model.outputs) all.outputs.push_back(own(name));
    for (const auto& [name, data] : test->model.constants) all.constants[own(name)] = data;
    for (network::Node node : test->model.nodes) {
      for (std::string& name : node.inputs) name = own(name);
      for (std::string& name : node.outputs) name = own(name);
      all.nodes.push_back(node);
    }
  }
  try {
    const std::vector<RawBuffer> outputs = run(network::import(all), inputs, target);
    auto next = outputs.begin();
    for (const Case* test : cases) {
      for (const Data& expected : test->outputs) expect_equal(test->name, expected, *next++);
    }
  } catch (const Error& error) {
    if (cases.size() == 1) FAIL() << cases[0]->name << ": " << error.what();
    ADD_FAILURE() << "a batch failed: " << error.what();
    for (const Case* test : cases) check_together({test}, target);
  }
}

class NodeSuite : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!file_exists(suite_folder())) GTEST_SKIP() << "libonnx-testdata is not installed";
  }
};

TEST_F(NodeSuite, EveryCaseOfSupportedOperatorsPasses) {
  EXPECT_EQ(join(suite().failures, "\n"), "");
  EXPECT_GT(suite().cases.size(), 700);
  for (const Case& test : suite().cases) check_together({&test}, "reference");
  std::printf("%zu cases ran. Refused, as documented: %s\n", suite().cases.size(),
              join(suite().beyond_limits, " ").c_str());
}

TEST_F(NodeSuite, FoldingGivesTheSameAnswers) {
  for (Case test : suite().cases) {
    test.model.inputs.clear();
    test.model.constants.merge(test.inputs);
    check_together({&test}, "reference");
  }
}

TEST_F(NodeSuite, ImportsObeyTheLanguagesRules) {
  for (const Case& test : suite().cases) {
    const ir::Pipeline pipeline = network::import(test.model, {.half = true});
    EXPECT_NO_THROW(text::parse(text::print(pipeline))) << test.name;
  }
}

using NodeSuiteCompiled = OnEachTarget;
BROMIDE_ON_EACH_TARGET(NodeSuiteCompiled);

TEST_P(NodeSuiteCompiled, Passes) {
  if (!file_exists(suite_folder())) GTEST_SKIP() << "libonnx-testdata is not installed";
  constexpr size_t kBatch = 40;
  const bool is_quick = GetParam() == "cpu" || GetParam() == "cuda";
  const size_t step = !environment("BROMIDE_ONNX_ALL").empty() ? 1 : is_quick ? 3 : 23;
  std::map<int, std::vector<const Case*>> by_opset;
  for (size_t i = 0; i < suite().cases.size(); i += step) {
    std::vector<const Case*>& batch = by_opset[suite().cases[i].model.opset];
    batch.push_back(&suite().cases[i]);
    if (batch.size() == kBatch) check_together(std::exchange(batch, {}), target());
  }
  for (const auto& [opset, batch] : by_opset) {
    if (!batch.empty()) check_together(batch, target());
  }
}

TEST(Operators, TheDocsListExactlyThoseThatAreSupported) {
  const std::string page = read_file("docs/networks.md");
  const size_t start = page.find("## Operators");
  std::set<std::string> listed;
  std::istringstream lines(page.substr(start, page.find("\n## ", start) - start));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("| ") || line.find('`') == std::string::npos) continue;
    std::istringstream names(line.substr(line.find('`') + 1, line.rfind('`') - line.find('`') - 1));
    for (std::string name; names >> name;) listed.insert(name);
  }
  EXPECT_EQ(join(listed, " "), join(network::supported_operators(), " "));
}

}  // namespace
}  // namespace bromide::testing
