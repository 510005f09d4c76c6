#include "backends/diagnosis.h"
#include "base/error.h"

namespace harken {
namespace {

using Json = Diagnosis;

std::string text(const Json& value, const char* otherwise = "unknown") {
  if (value.is_null()) return otherwise;
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string listed(const Json& names) {
  std::string list;
  for (const Json& name : names) list += (list.empty() ? "" : " ") + text(name);
  return list;
}

std::string problem(const Json& findings, const char* indent) {
  const Json& found = findings.at("problem");
  return found.is_null() ? "" : concat(indent, "problem: ", text(found), '\n');
}

std::string describe_cpu(const Json& cpu) {
  std::string lines = concat("CPU: ", text(cpu.at("processor")),
                             "\n  instruction sets: ", listed(cpu.at("instruction_sets")),
                             "\n  runs as: ", text(cpu.at("name")), '\n', problem(cpu, "  "));
  if (!cpu.contains("layer")) return lines;
  return concat(lines, "  self-test: passed, relative error ", text(cpu.at("self_test_error")),
                "\n  one layer of 10 s: ", text(cpu.at("layer").at("ms")), " ms\n");
}

std::string describe_set(const Json& set) {
  std::string lines = concat("  ", text(set.at("name")), ", ", text(set.at("path"), "embedded"));
  if (set.at("images").empty()) return concat(lines, '\n', problem(set, "    "));
  return concat(lines, ", from CUDA ", text(set.at("toolkit")), ": ", listed(set.at("images")),
                '\n');
}

std::string describe_trial(const Json& trial) {
  std::string lines =
      concat("  ", text(trial.at("name")), " (", text(trial.at("image"), "no image"),
             "): ", text(trial.at("verdict")), ": ", text(trial.at("reason")), '\n');
  if (!trial.contains("layer")) return lines;
  const Json& layer = trial.at("layer");
  lines +=
      concat("    self-test: passed, relative error ", text(trial.at("self_test_error")), '\n');
  if (!layer.contains("error")) return lines + problem(layer, "    ");
  return concat(lines, "    one layer of ", text(layer.at("clips")),
                " x 10 s: ", text(layer.at("ms")), " ms, against the CPU's ",
                text(layer.at("cpu_ms")), " ms; relative error ", text(layer.at("error")), '\n');
}

std::string describe_card(const Json& card) {
  std::string lines = concat("cuda:", text(card.at("device")));
  if (!card.contains("name")) return concat(lines, '\n', problem(card, "  "));
  lines += concat(": ", text(card.at("name")), ", compute capability ", text(card.at("capability")),
                  ", ", text(card.at("multiprocessors")), " multiprocessors, ",
                  text(card.at("memory_mb")), " MB\n");
  for (const Json& trial : card.at("kernel_sets")) lines += describe_trial(trial);
  return lines;
}

}  // namespace

std::string describe(const Diagnosis& diagnosis) {
  const Json& driver = diagnosis.at("driver");
  std::string lines = concat(
      "Harken ", text(diagnosis.at("version")), " for ", text(diagnosis.at("system")),
      ", build hash ", text(diagnosis.at("build_hash")), '\n', describe_cpu(diagnosis.at("cpu")),
      "NVIDIA driver: release ", text(driver.at("release")), ", CUDA ", text(driver.at("cuda")),
      '\n', problem(driver, "  "), "Kernel sets, embedded or in ",
      text(diagnosis.at("kernel_folder")), ":\n");
  for (const Json& set : diagnosis.at("kernel_sets")) lines += describe_set(set);
  if (diagnosis.at("kernel_sets").empty()) lines += "  none\n";
  for (const Json& card : diagnosis.at("cards")) lines += describe_card(card);
  return concat(lines, "Models run on: ", text(diagnosis.at("choice"), "nothing"), '\n');
}

}  // namespace harken
