// What the embedded set really holds.
#include <gtest/gtest.h>

#include "backends/cuda/kernel_names.h"
#include "backends/cuda/kernel_set.h"
#include "base/error.h"

namespace harken::cuda {
namespace {

TEST(EmbeddedSet, EveryImageHoldsEveryKernelThatTheHostAsksFor) {
  if (embedded_set_bytes().empty()) GTEST_SKIP() << "this build has no kernels";
  const KernelSet set = parse_kernel_set(embedded_set_bytes());
  ASSERT_FALSE(set.images.empty()) << set.fault;
  for (const Image& image : set.images) {
    const auto holds = [&](const std::string& text) {
      return image.bytes.find(text) != std::string_view::npos;
    };
    EXPECT_TRUE(image.is_ptx ? holds(concat(".target sm_", image.architecture))
                             : image.bytes.starts_with("\177ELF"));
    for (const char* name : kernel_names(image.architecture, image.is_ptx)) {
      EXPECT_TRUE(holds(image.is_ptx ? concat(".entry ", name, '(') : concat(".text.", name, '\0')))
          << name << ", " << image.name();
    }
  }
}

}  // namespace
}  // namespace harken::cuda
