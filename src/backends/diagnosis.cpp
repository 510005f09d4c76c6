#include "backends/diagnosis.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/card_choice.h"
#include "backends/self_test.h"
#include "base/error.h"
#include "base/json_writing.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace harken {
namespace {

using Json = Diagnosis;

#if defined(_WIN32)
constexpr const char* kSystem = "windows-x64";
#elif defined(__aarch64__)
constexpr const char* kSystem = "linux-arm64";
#else
constexpr const char* kSystem = "linux-x64";
#endif

double to_four_places(double value) { return rounded(value, 1e4); }

std::string processor_name() {
  char name[49] = {};
#ifdef __x86_64__
  for (unsigned part = 0; part < 3; ++part) {
    unsigned words[4] = {};
    __get_cpuid(0x80000002 + part, &words[0], &words[1], &words[2], &words[3]);
    std::copy_n(reinterpret_cast<const char*>(words), sizeof words, name + part * sizeof words);
  }
#endif
  const std::string text = name;
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// SenseVoice's width, and its rows for 10 s.
ProbeSize real_size(int clips) { return {clips, 171, 512}; }

// The best of as many runs as fit a tenth of a second.
double milliseconds_of(Probe& probe) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + std::chrono::milliseconds(100);
  Clock::duration best = Clock::duration::max();
  for (Clock::time_point start = Clock::now(); start < end; start = Clock::now()) {
    probe.run();
    best = std::min(best, Clock::now() - start);
  }
  return to_four_places(std::chrono::duration<double, std::milli>(best).count());
}

// Runs `check`, which adds to `findings`, and notes why it failed if it does.
template <class Check>
void examine(Json& findings, Check check) {
  findings["problem"] = nullptr;
  try {
    check();
  } catch (const Error& error) {
    findings["problem"] = error.what();
  }
}

Json examine_cpu(Ops& cpu) {
  Json findings = {{"processor", OrNull{processor_name()}},
                   {"instruction_sets", cpu_instruction_sets()},
                   {"name", cpu.traits().name}};
  examine(findings, [&] {
    findings["self_test_error"] = to_four_places(self_test(cpu));
    Probe probe(cpu, real_size(1));
    findings["layer"] = {{"clips", 1}, {"ms", milliseconds_of(probe)}};
  });
  return findings;
}

Json list_set(const cuda::KernelSet& set) {
  Json images = Json::array();
  for (const cuda::Image& image : set.images) images.push_back(image.name());
  return {{"name", set.name},
          {"path", OrNull{to_utf8(set.path)}},
          {"toolkit", set.toolkit != 0 ? Json(cuda::version_name(set.toolkit)) : Json()},
          {"images", images},
          {"problem", OrNull{set.fault}}};
}

// With enough clips to reach the kernels for large batches, which the self-test does not.
Json examine_layer(Ops& gpu, Ops& cpu, const cuda::CardFacts& card) {
  const ProbeSize size = real_size(std::max(card.multiprocessors / 4, 1));
  Json findings = {{"clips", size.clips}};
  examine(findings, [&] {
    Probe on_gpu(gpu, size);
    Probe on_cpu(cpu, size);
    findings["ms"] = milliseconds_of(on_gpu);
    findings["cpu_ms"] = milliseconds_of(on_cpu);
    findings["error"] = to_four_places(compare_probes(on_gpu.results(), on_cpu.results()));
  });
  return findings;
}

struct Survey {
  const DeviceOptions& options;
  const std::vector<cuda::KernelSet> sets;
  Ops& cpu;
  bool has_taken = false;
  Json fault_of_taken;

  Json examine_set(const cuda::Driver& driver, const cuda::CardFacts& card,
                   const cuda::KernelSet& set) {
    double error = 0;
    const cuda::Trial trial = cuda::try_set(
        driver, card, set,
        {.precision = options.precision, .check = [&](Ops& ops) { error = self_test(ops); }});
    Json findings = {{"name", set.name},
                     {"path", OrNull{to_utf8(set.path)}},
                     {"image", OrNull{trial.image}},
                     {"verdict", "refused"},
                     {"reason", trial.refusal}};
    if (!trial.ops) return findings;

    const bool is_allowed =
        options.backend != Backend::kCpu && (options.device < 0 || options.device == card.ordinal);
    const bool is_taken = is_allowed && !std::exchange(has_taken, true);
    findings["verdict"] = is_taken ? "taken" : "works";
    findings["reason"] = is_taken     ? "it is the first to pass the self-test"
                         : is_allowed ? "an earlier choice works too"
                                      : "the options name another device";
    findings["self_test_error"] = to_four_places(error);
    findings["layer"] = examine_layer(*trial.ops, cpu, card);
    if (is_taken) fault_of_taken = findings["layer"]["problem"];
    return findings;
  }

  Json examine_card(const cuda::Driver& driver, int ordinal) {
    Json findings = {{"device", ordinal}};
    examine(findings, [&] {
      const cuda::CardFacts card = cuda::describe_card(driver, ordinal);
      findings.update({{"name", card.name},
                       {"capability", cuda::capability_name(card.capability)},
                       {"multiprocessors", card.multiprocessors},
                       {"memory_mb", card.memory_bytes >> 20},
                       {"kernel_sets", Json::array()}});
      for (const cuda::KernelSet& set : sets) {
        findings["kernel_sets"].push_back(examine_set(driver, card, set));
      }
    });
    return findings;
  }
};

}  // namespace

Diagnosis diagnose(const std::string& version, const DeviceOptions& options) {
  const std::unique_ptr<Ops> cpu = open_cpu({options.precision, options.threads});
  const cuda::CardOptions search = {.kernels = options.kernels,
                                    .folder = options.kernel_folder,
                                    .kernels_first = options.kernels_first};
  Survey survey = {options, cuda::sets_to_try(search), *cpu};
  Json sets = Json::array();
  for (const cuda::KernelSet& set : survey.sets) sets.push_back(list_set(set));

  Json driver_findings = {{"release", OrNull{cuda::driver_release()}}, {"cuda", nullptr}};
  Json cards = Json::array();
  examine(driver_findings, [&] {
    const cuda::Driver driver = cuda::load_driver(options.skip_check);
    if (driver.version != 0) driver_findings["cuda"] = cuda::version_name(driver.version);
    const int count = cuda::count_cards(driver);
    for (int card = 0; card < count; ++card) cards.push_back(survey.examine_card(driver, card));
  });

  Json findings = {{"version", version},
                   {"system", kSystem},
                   {"build_hash", cuda::build_hash()},
                   {"cpu", examine_cpu(*cpu)},
                   {"driver", driver_findings},
                   {"kernel_folder", to_utf8(cuda::folder_of_sets(search))},
                   {"kernel_sets", sets},
                   {"cards", cards},
                   {"choice", nullptr}};
  try {
    const Device device = open_device(options);
    findings["choice"] = device.name() + device.why();
    findings["problem"] =
        device.is_gpu() ? survey.fault_of_taken : Json(findings["cpu"]["problem"]);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInvalidArgument) throw;
    findings["problem"] = error.what();
  }
  return findings;
}

}  // namespace harken
