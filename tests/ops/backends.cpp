#include "ops/backends.h"

#include <algorithm>
#include <map>
#include <ostream>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"
#include "base/files.h"
#include "support/open_cuda.h"

namespace harken {
namespace {

std::vector<TestedBackend> all_backends() {
  std::vector<std::string> instruction_sets = cpu_instruction_sets();
  instruction_sets.emplace_back();
  std::vector<TestedBackend> backends;
  for (const std::string& instruction_set : instruction_sets) {
    backends.push_back({instruction_set, Precision::kFast});
    backends.push_back({instruction_set, Precision::kExact});
  }
  return backends;
}

struct Opened {
  std::unique_ptr<Ops> ops;
  std::string refusal;
};

// Closes the back ends before exit handlers shut the GPU's driver down.
class OpenBackends : public testing::Environment {
 public:
  const Opened& get(const TestedBackend& backend) {
    const auto [entry, is_new] = opened_.try_emplace(backend.name());
    try {
      if (is_new) entry->second.ops = backend.open(2);
    } catch (const Error& error) {
      entry->second.refusal = error.what();
    }
    return entry->second;
  }
  void TearDown() override { opened_.clear(); }

 private:
  std::map<std::string, Opened> opened_;
};

OpenBackends* const open_backends =
    static_cast<OpenBackends*>(testing::AddGlobalTestEnvironment(new OpenBackends));

}  // namespace

float Tolerance::*TestedBackend::tolerance() const {
  if (precision == Precision::kExact) return &Tolerance::exact;
  const bool has_vnni = instruction_set == "amx" || instruction_set.starts_with("avx512-") ||
                        instruction_set == "avx-vnni";
  return has_vnni || is_cuda() ? &Tolerance::in_bytes : &Tolerance::fast;
}

std::string TestedBackend::name() const {
  std::string text = is_cuda() ? "cuda" : "cpu_" + instruction_set;
  std::replace(text.begin(), text.end(), '-', '_');
  return text + (precision == Precision::kFast ? "_fast" : "_exact");
}

std::unique_ptr<Ops> TestedBackend::open(int threads) const {
  return is_cuda() ? open_cuda(precision) : open_cpu({precision, threads, instruction_set});
}

void PrintTo(const TestedBackend& backend, std::ostream* out) { *out << backend.name(); }

void OpsTest::SetUp() {
  const Opened& opened = open_backends->get(GetParam());
  ops_ = opened.ops.get();
  if (ops_ != nullptr) return;
  if (GetParam().is_cuda() && !environment_variable("HARKEN_TEST_REQUIRE_CUDA")) {
    GTEST_SKIP() << "no usable GPU: " << opened.refusal;
  }
  FAIL() << opened.refusal;
}

void OpsTest::compare(const std::string& label, const std::function<void(Rig&)>& scenario) {
  SCOPED_TRACE(label);
  const auto run = [&](Ops& ops) {
    Rig rig(ops);
    scenario(rig);
    return rig.records();
  };
  static std::map<std::string, std::vector<Record>> references;
  const std::string test = testing::UnitTest::GetInstance()->current_test_info()->name();
  const auto [entry, is_new] = references.try_emplace(test.substr(0, test.find('/')) + label);
  if (is_new) entry->second = run(*open_reference());
  expect_close(run(ops()), entry->second, GetParam().tolerance());
}

INSTANTIATE_TEST_SUITE_P(, OpsTest, testing::ValuesIn(all_backends()),
                         [](const auto& test) { return test.param.name(); });

}  // namespace harken
