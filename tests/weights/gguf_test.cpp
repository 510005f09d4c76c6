#include "weights/gguf.h"

#include <cstring>

#include "seed/gguf_writer.h"
#include "seed/seeded_tensor.h"
#include "support/fixtures.h"

namespace harken {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class GgufTest : public testing::Test {
 protected:
  GgufTest() {
    seed::GgufWriter writer;
    writer.set("name", "small");
    writer.set("count", 7U);
    writer.set("numbers", std::vector<int32_t>{1, 2});
    writer.set("words", std::vector<std::string>{"a", "", "語"});
    writer.add(seed::fixed_tensor("first", {1.5F, -2, 3}));
    writer.add(seed::fixed_tensor("other", {4, 5}));
    writer.write(path);
    bytes = read_file(path);
  }

  // Overwrites what lies `skip` bytes after `landmark`, and returns the complaint.
  template <class T>
  std::string error_after_changing(const std::string& landmark, size_t skip, T value) {
    std::string changed = bytes;
    std::memcpy(&changed[bytes.find(landmark) + landmark.size() + skip], &value, sizeof value);
    return error_for(changed);
  }

  std::string error_for(const std::string& content) {
    write_file(path, content);
    std::string message = error_of(ErrorCode::kBadModel, [&] { Gguf{path}; });
    EXPECT_THAT(message, HasSubstr("模型.gguf"));
    return message;
  }

  TemporaryFolder folder;
  Path path = folder / "模型.gguf";
  std::string bytes;
};

TEST_F(GgufTest, ReadsSettingsAndTensors) {
  const Gguf file(path);
  EXPECT_EQ(file.text("name"), "small");
  EXPECT_EQ(file.integer("count", 1, 10), 7);
  EXPECT_THAT(file.texts("words"), ElementsAre("a", "", "語"));
  EXPECT_THAT(file.tensors().get("first", {3}).floats(), ElementsAre(1.5, -2, 3));
  EXPECT_THAT(file.tensors().get("other", {2}).floats(), ElementsAre(4, 5));
}

TEST_F(GgufTest, NamesWhatIsMissingOrMisshapen) {
  const Gguf file(path);
  const auto error = [](auto action) { return error_of(ErrorCode::kBadModel, action); };
  EXPECT_THAT(error([&] { file.integer("count", 1, 5); }), HasSubstr("\"count\" is 7"));
  EXPECT_THAT(error([&] { file.integer("name", 1, 5); }), HasSubstr("wrong type"));
  EXPECT_THAT(error([&] { file.tensors().get("absent"); }), HasSubstr("no tensor \"absent\""));
  EXPECT_THAT(error([&] {
                file.tensors().get("first", {1, 3});
              }),
              AllOf(HasSubstr("[3]"), HasSubstr("[1, 3]")));
}

TEST_F(GgufTest, RefusesEveryTruncation) {
  const size_t end_of_data = bytes.size() - 32 + 2 * sizeof(float);
  for (size_t size = 4; size < end_of_data; size += 3) {
    EXPECT_THAT(error_for(bytes.substr(0, size)), HasSubstr("truncated")) << size;
  }
}

TEST_F(GgufTest, RefusesFalseHeaders) {
  EXPECT_THAT(error_for("<html>"), HasSubstr("not a GGUF file"));
  EXPECT_THAT(error_after_changing("GGUF", 0, 9U), HasSubstr("version 9"));
  EXPECT_THAT(error_after_changing("GGUF", 4, uint64_t{1} << 60),
              HasSubstr("tensors, and the limit"));
  EXPECT_THAT(error_after_changing("count", 0, 99U), HasSubstr("unknown type 99"));
  EXPECT_THAT(error_after_changing("words", 8, uint64_t{1} << 40),
              HasSubstr("elements in an array"));
}

TEST_F(GgufTest, LimitsNamesAndAllArraysTogether) {
  const auto error_with = [&](const std::string& key, int arrays) {
    seed::GgufWriter writer;
    for (int i = 0; i < arrays; ++i) writer.set(concat(key, i), std::vector<int32_t>(1100000));
    writer.write(path);
    return error_of(ErrorCode::kBadModel, [&] { Gguf{path}; });
  };
  EXPECT_THAT(error_with(std::string(2000, 'k'), 1), HasSubstr("2001 bytes in a name"));
  EXPECT_THAT(error_with("key", 2), HasSubstr("1100000 elements in an array"));
}

TEST_F(GgufTest, RefusesFalseTensors) {
  // After a name: the number of axes (4 bytes), the one axis (8), the type (4) and the offset (8).
  EXPECT_THAT(error_after_changing("other", 0, 5U), HasSubstr("5 axes"));
  EXPECT_THAT(error_after_changing("other", 4, int64_t{-1}), HasSubstr("impossible shape"));
  EXPECT_THAT(error_after_changing("other", 4, int64_t{1} << 62), HasSubstr("impossible shape"));
  EXPECT_THAT(error_after_changing("other", 12, 8U), HasSubstr("impossible shape"));
  EXPECT_THAT(error_after_changing("other", 12, 12U), HasSubstr("f32, f16 or q8"));
  EXPECT_THAT(error_after_changing("other", 16, uint64_t{36}), HasSubstr("misaligned"));
  EXPECT_THAT(error_after_changing("other", 16, uint64_t{0}), HasSubstr("within another"));
  EXPECT_THAT(error_after_changing("other", 16, ~uint64_t{31}), HasSubstr("offset"));
  EXPECT_THAT(error_for(bytes.replace(bytes.find("other"), 5, "first")), HasSubstr("twice"));
}

TEST_F(GgufTest, ReadsEveryTypeToWithinItsRounding) {
  const auto values = [&](TensorType type) {
    seed::GgufWriter writer;
    writer.add(seed::seeded_tensor(1, "w", type, {5, 64}, {}));
    writer.write(path);
    return Gguf(path).tensors().get("w", {5, 64}).floats();
  };
  const std::vector<float> exact = values(TensorType::kF32);
  EXPECT_LT(relative_error(values(TensorType::kF16), exact), 0x1p-11);
  EXPECT_LT(relative_error(values(TensorType::kBF16), exact), 0x1p-8);
  EXPECT_LT(relative_error(values(TensorType::kQ8_0), exact), 0x1p-7);
}

}  // namespace
}  // namespace harken
