// Which kernels a card gets, and what a machine that cannot run them is told.
#include "backends/cuda/kernel_set.h"

#include <nlohmann/json.hpp>

#include "backends/cuda/card_choice.h"
#include "base/checksum.h"
#include "support/testing.h"

namespace harken::cuda {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::ElementsAre;
using testing::HasSubstr;

KernelSet whole_set(int toolkit) {
  KernelSet set = {.toolkit = toolkit, .images = {{90, true}}};
  for (const int architecture : {60, 61, 70, 75, 80, 86, 89, 90, 100, 120}) {
    if (architecture >= 75 || toolkit < 13000) set.images.push_back({architecture, false});
  }
  return set;
}

std::string chosen(int card, int driver = 13000) {
  return choose_image(whole_set(12090), card, driver).name();
}

std::string refusal(const KernelSet& set, int card, int driver) {
  return error_of(ErrorCode::kDevice, [&] { choose_image(set, card, driver); });
}

std::string set_file(int toolkit, std::string_view hash = build_hash()) {
  nlohmann::json header = {{"format", "harken-kernels"}, {"build", hash}, {"toolkit", toolkit}};
  std::string body;
  for (const std::string_view image : {"the first", "and the second"}) {
    header["images"].push_back(
        {{"architecture", body.empty() ? 86 : 90},
         {"ptx", !body.empty()},
         {"bytes", image.size()},
         {"sha256", checksum(ChecksumKind::kSha256, std::as_bytes(std::span(image)))}});
    body += image;
  }
  return header.dump() + '\n' + body;
}

std::vector<std::string> file_names(const std::vector<KernelSet>& sets) {
  std::vector<std::string> names;
  for (const KernelSet& set : sets) {
    if (!set.path.empty()) names.push_back(to_utf8(set.path.filename()));
  }
  return names;
}

TEST(KernelSet, TakesTheNewestCubinOfTheCardsMajorVersion) {
  EXPECT_EQ(chosen(61), "sm_61");
  EXPECT_EQ(chosen(72), "sm_70");
  EXPECT_EQ(chosen(75), "sm_75");
  EXPECT_EQ(chosen(87), "sm_86");
  EXPECT_EQ(chosen(90), "sm_90");
  EXPECT_EQ(chosen(103), "sm_100");
  EXPECT_EQ(chosen(121), "sm_120");
}

TEST(KernelSet, TakesPtxOnlyWhereNoCubinRuns) {
  EXPECT_EQ(chosen(110), "compute_90");
  EXPECT_EQ(chosen(130), "compute_90");
}

TEST(KernelSet, NamesTheRemedyForACardThatItLacks) {
  EXPECT_THAT(refusal({.toolkit = 13000, .images = {{86, false}, {100, false}}}, 120, 13000),
              AllOf(HasSubstr("capability 12.0, only for 8.6, 10.0"),
                    HasSubstr("-DCMAKE_CUDA_ARCHITECTURES=120")));
  EXPECT_THAT(refusal(whole_set(13000), 61, 13000), HasSubstr("this card needs cuda12"));
  EXPECT_THAT(refusal(whole_set(12090), 52, 12080), AllOf(HasSubstr("5.2"), HasSubstr("GTX 10")));
}

TEST(KernelSet, CubinsNeedTheToolkitsMajorVersionAndPtxItsMinorToo) {
  EXPECT_EQ(chosen(86, 12000), "sm_86");
  EXPECT_THAT(refusal(whole_set(13000), 86, 12080),
              AllOf(HasSubstr("runs CUDA 12.8"), HasSubstr("for CUDA 13.0"), HasSubstr("update")));
  EXPECT_THAT(refusal(whole_set(12090), 110, 12080), HasSubstr("for CUDA 12.9"));
  EXPECT_EQ(choose_image(whole_set(13030), 86, 13000).name(), "sm_86");
  EXPECT_EQ(choose_image(whole_set(13000), 110, 0).name(), "compute_90");
}

TEST(KernelSet, FilesBesideTheLibraryComeNewestFirst) {
  const TemporaryFolder folder;
  write_file(folder / "harken-cuda12.kernels", set_file(12090));
  write_file(folder / "harken-cuda13.kernels", set_file(13000));
  write_file(folder / "mine.kernels", set_file(13020));
  const auto found = [&](const std::string& wanted) {
    return file_names(find_kernel_sets(folder.path(), wanted));
  };
  EXPECT_THAT(found(""), ElementsAre("harken-cuda13.kernels", "harken-cuda12.kernels"));
  EXPECT_THAT(found("cuda12"), ElementsAre("harken-cuda12.kernels"));
  EXPECT_THAT(found(to_utf8(folder / "mine.kernels")), ElementsAre("mine.kernels"));
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { found("cuda11"); }),
              HasSubstr("Name cuda12, cuda13, or a .kernels file"));

  const KernelSet set = find_kernel_sets(folder.path(), "").front();
  EXPECT_EQ(set.name, "cuda13");
  EXPECT_EQ(checked_bytes(set, choose_image(set, 120, 13000)), "and the second");
}

TEST(KernelSet, ASetOfAnotherBuildIsRefused) {
  const std::string bytes = set_file(12090, "0123456789abcdef");
  EXPECT_THAT(refusal(parse_kernel_set(bytes), 86, 13000), HasSubstr("another version of Harken"));
}

TEST(KernelSet, FalseNumbersAndAnEmptyListAreDamage) {
  const std::string whole = set_file(12090);
  const auto fault_with = [&](const char* pointer, const nlohmann::json& value) {
    auto header = nlohmann::json::parse(whole.substr(0, whole.find('\n')));
    header[nlohmann::json::json_pointer(pointer)] = value;
    return parse_kernel_set(header.dump() + whole.substr(whole.find('\n'))).fault;
  };
  EXPECT_EQ(fault_with("/toolkit", 13000), "");
  for (const char* pointer : {"/toolkit", "/images/0/bytes", "/images/0/architecture"}) {
    for (const nlohmann::json& value : nlohmann::json{1e300, 8.5, (int64_t{1} << 32) + 86}) {
      EXPECT_THAT(fault_with(pointer, value), HasSubstr("damaged")) << pointer << value;
    }
  }
  EXPECT_THAT(fault_with("/images", nlohmann::json::array()), HasSubstr("damaged"));
}

TEST(KernelSet, NoCutOrChangedByteReachesTheDriver) {
  const TemporaryFolder folder;
  const std::string whole = set_file(12090);
  const auto loaded = [&](const std::string& bytes) -> std::string {
    const Path path = folder / "damaged.kernels";
    write_file(path, bytes);
    try {
      const KernelSet set = find_kernel_sets({}, to_utf8(path)).front();
      return checked_bytes(set, choose_image(set, 90, 13000));
    } catch (const Error&) {
      return "refused";
    }
  };
  for (size_t at = 0; at < whole.size(); at += 3) {
    EXPECT_EQ(loaded(whole.substr(0, at)), "refused") << at;
    std::string changed = whole;
    changed[at] ^= 1;
    EXPECT_THAT(loaded(changed), AnyOf("refused", "and the second")) << at;
  }
  EXPECT_EQ(loaded(whole), "and the second");
}

// No machine has this card, so the test means something with a driver and without one.
TEST(CardChoice, SaysWhyThereIsNoCardToUse) {
  const CardChoice choice = choose_card({.device = 999});
  EXPECT_EQ(choice.ops, nullptr);
  if (embedded_set_bytes().empty()) {
    EXPECT_THAT(choice.refusals, ElementsAre(HasSubstr("no GPU kernels")));
  } else {
    EXPECT_THAT(choice.refusals,
                ElementsAre(AnyOf(HasSubstr("no NVIDIA driver is installed ("),
                                  HasSubstr("could not start"), HasSubstr("no card cuda:999"))));
  }
}

TEST(DriverError, AFaultOfTheInstallationHasItsOwnRemedy) {
  Driver driver;
  driver.cuGetErrorString = [](Result result, const char**) { return result; };
  const auto message = [&](Result result) {
    return error_of(ErrorCode::kDevice, [&] { driver.check(result, "start"); });
  };
  EXPECT_THAT(message(kErrorNoForwardCompatibility), HasSubstr("cuda-compat"));
  EXPECT_THAT(message(kErrorSystemNotReady), HasSubstr("fabric manager"));
  EXPECT_THAT(message(kErrorNoPtxCompiler), HasSubstr("PTX compiler"));
}

}  // namespace
}  // namespace harken::cuda
