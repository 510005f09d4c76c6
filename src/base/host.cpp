#include "base/host.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "base/error.h"

#if defined(_WIN32)
#include <windows.h>
#elif defined(__linux__)
#include <sched.h>
#endif

namespace harken {
namespace {

int logical_processors() {
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

// For a system that does not say.
constexpr size_t kAssumedMemory = size_t{2} << 30;

}  // namespace

#if defined(_WIN32)

int usable_cores(const Path& /*root*/) {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(
      bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  if (!GetLogicalProcessorInformation(parts.data(), &bytes) ||
      !GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all)) {
    return logical_processors();
  }
  const auto cores = std::ranges::count_if(parts, [&](const auto& part) {
    return part.Relationship == RelationProcessorCore && (part.ProcessorMask & allowed) != 0;
  });
  return cores > 0 ? static_cast<int>(cores) : logical_processors();
}

size_t available_memory(const Path& /*root*/) {
  MEMORYSTATUSEX status = {.dwLength = sizeof(status)};
  return GlobalMemoryStatusEx(&status) ? status.ullAvailPhys : kAssumedMemory;
}

#elif defined(__linux__)

namespace {

// The number at `index` among the words of a file, or nothing, as for a limit of "max".
std::optional<double> number_in(const Path& path, int index = 0) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  double number = 0;
  for (int i = 0; i <= index; ++i) file >> number;
  return file ? std::optional(number) : std::nullopt;
}

// The number that follows the word `key`.
std::optional<double> number_after(const Path& path, const std::string& key) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  double number = 0;
  for (std::string word; file >> word;) {
    if (word == key && file >> number) return number;
  }
  return std::nullopt;
}

// The folders of this process's control groups and their ancestors, whose limits all apply.
std::vector<Path> control_groups(const Path& root) {
  std::vector<Path> folders;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(file, id, ':') &&
                                           std::getline(file, controllers, ':') &&
                                           std::getline(file, group);) {
    folders.push_back(root / "sys/fs/cgroup" / controllers);  // version 2 names no controllers
    for (const Path& part : Path(group).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

int physical_cores(const Path& root) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return logical_processors();
  std::set<double> cores;  // each named by its first processor
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (!CPU_ISSET(processor, &allowed)) continue;
    const Path siblings =
        root / concat("sys/devices/system/cpu/cpu", processor, "/topology/thread_siblings_list");
    cores.insert(number_in(siblings).value_or(processor));
  }
  return static_cast<int>(cores.size());
}

}  // namespace

int usable_cores(const Path& root) {
  double cores = physical_cores(root);
  const auto limit = [&](std::optional<double> quota, std::optional<double> period) {
    if (quota && period && *quota > 0) cores = std::min(cores, std::ceil(*quota / *period));
  };
  for (const Path& group : control_groups(root)) {
    limit(number_in(group / "cpu.max"), number_in(group / "cpu.max", 1));
    limit(number_in(group / "cpu.cfs_quota_us"), number_in(group / "cpu.cfs_period_us"));
  }
  return std::max(1, static_cast<int>(cores));
}

size_t available_memory(const Path& root) {
  const auto kilobytes = number_after(root / "proc/meminfo", "MemAvailable:");
  double bytes = kilobytes ? *kilobytes * 1024 : kAssumedMemory;
  for (const Path& group : control_groups(root)) {
    // Cached files count as used, but give way; so only anonymous memory is subtracted.
    const auto limit = [&](const char* file, const char* anonymous) {
      if (const auto most = number_in(group / file)) {
        bytes = std::min(bytes, *most - number_after(group / "memory.stat", anonymous).value_or(0));
      }
    };
    limit("memory.max", "anon");
    limit("memory.limit_in_bytes", "total_rss");
  }
  return static_cast<size_t>(std::max(bytes, 0.0));
}

#else

int usable_cores(const Path& /*root*/) { return logical_processors(); }
size_t available_memory(const Path& /*root*/) { return kAssumedMemory; }

#endif

}  // namespace harken
