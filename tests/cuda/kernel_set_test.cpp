// Which kernels a card gets, and what a machine that cannot run them is told.
#include "backends/cuda/kernel_set.h"

#include <string_view>

#include "backends/cuda/cuda_backend.h"
#include "support/testing.h"

namespace harken::cuda {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::HasSubstr;

const KernelSet& example_set() {
  static const KernelSet set = {
      12090, {{75, false}, {80, false}, {86, false}, {90, false}, {90, true}, {120, false}}};
  return set;
}

std::string chosen(int card, int driver = 13000) {
  const Image& image = choose_image(example_set(), card, driver);
  return concat(image.is_ptx ? "compute_" : "sm_", image.architecture);
}

std::string refusal(const KernelSet& set, int card, int driver) {
  return error_of(ErrorCode::kDevice, [&] { choose_image(set, card, driver); });
}

TEST(KernelSet, TakesTheNewestCubinOfTheCardsMajorVersion) {
  EXPECT_EQ(chosen(75), "sm_75");
  EXPECT_EQ(chosen(80), "sm_80");
  EXPECT_EQ(chosen(89), "sm_86");
  EXPECT_EQ(chosen(90), "sm_90");
  EXPECT_EQ(chosen(121), "sm_120");
}

TEST(KernelSet, TakesPtxOnlyWhereNoCubinRuns) {
  EXPECT_EQ(chosen(100), "compute_90");
  EXPECT_EQ(chosen(130), "compute_90");
}

TEST(KernelSet, NamesWhatToBuildForACardThatItLacks) {
  EXPECT_THAT(refusal({13000, {{86, false}, {100, false}}}, 120, 13000),
              AllOf(HasSubstr("capability 12.0, only for 8.6, 10.0"),
                    HasSubstr("-DCMAKE_CUDA_ARCHITECTURES=120")));
  EXPECT_THAT(refusal(example_set(), 61, 13000), AllOf(HasSubstr("6.1"), HasSubstr("RTX 20")));
}

TEST(KernelSet, CubinsNeedTheToolkitsMajorVersionAndPtxItsMinorToo) {
  EXPECT_EQ(chosen(86, 12000), "sm_86");
  EXPECT_THAT(refusal({13000, {{86, false}}}, 86, 12080),
              AllOf(HasSubstr("runs CUDA 12.8"), HasSubstr("need CUDA 13.0"), HasSubstr("update")));
  EXPECT_THAT(refusal(example_set(), 100, 12080), HasSubstr("need CUDA 12.9"));
}

TEST(KernelSet, EveryEmbeddedImageHoldsEveryKernelThatTheHostAsksFor) {
  const KernelSet set = embedded_kernels();
  if (set.images.empty()) GTEST_SKIP() << "this build has no kernels";
  for (const Image& image : set.images) {
    const std::string_view bytes(reinterpret_cast<const char*>(image.bytes.data()),
                                 image.bytes.size());
    EXPECT_EQ(*(bytes.data() + bytes.size()), '\0');
    if (image.is_ptx) {
      EXPECT_NE(bytes.find(concat(".target sm_", image.architecture)), std::string_view::npos);
    } else {
      EXPECT_TRUE(bytes.starts_with("\177ELF"));
    }
    for (const char* name : kernel_names(image.architecture)) {
      const std::string entry =
          image.is_ptx ? concat(".entry ", name, '(') : concat(".text.", name, '\0');
      EXPECT_NE(bytes.find(entry), std::string_view::npos) << name << ", " << image.architecture;
    }
  }
}

// No machine has this card, so the test means something with a driver and without one.
TEST(OpenCuda, SaysWhyThereIsNoCardToUse) {
  const std::string reason = error_of(ErrorCode::kDevice, [] { open_cuda({.device = 999}); });
  if (embedded_kernels().images.empty()) {
    EXPECT_THAT(reason, HasSubstr("without nvcc"));
  } else {
    EXPECT_THAT(reason, AnyOf(HasSubstr("no NVIDIA driver is installed ("),
                              HasSubstr("could not start"), HasSubstr("no card cuda:999")));
  }
}

}  // namespace
}  // namespace harken::cuda
