#include "weights/safetensors.h"

#include "seed/seeded_tensor.h"
#include "support/testing.h"

namespace harken {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class SafetensorsTest : public testing::Test {
 protected:
  std::string error_for(const std::string& header, size_t data_bytes) {
    const uint64_t size = header.size();
    write_file(path, std::string(reinterpret_cast<const char*>(&size), 8) + header +
                         std::string(data_bytes, 0));
    TensorSet fresh(path);
    return error_of(ErrorCode::kBadModel, [&] { read_safetensors(path, fresh); });
  }

  TemporaryFolder folder;
  Path path = folder / "model.safetensors";
  TensorSet tensors{path};
};

TEST_F(SafetensorsTest, ReadsWhatItWrote) {
  write_safetensors(path, {{"key", "value"}},
                    {seed::fixed_tensor("b", {1, 2}), seed::fixed_tensor("a", {3})});
  EXPECT_EQ(read_safetensors(path, tensors), (Metadata{{"key", "value"}}));
  EXPECT_THAT(tensors.get("b", {2}).floats(), ElementsAre(1, 2));
  EXPECT_THAT(tensors.get("a", {1}).floats(), ElementsAre(3));
}

TEST_F(SafetensorsTest, RefusesFalseHeaders) {
  const auto entry = [](const char* type, const char* shape, const char* offsets) {
    return concat(R"({"w":{"dtype":")", type, R"(","shape":)", shape, R"(,"data_offsets":)",
                  offsets, "}}");
  };
  EXPECT_THAT(error_for(entry("F32", "[2]", "[0,8]"), 7), HasSubstr("truncated"));
  EXPECT_THAT(error_for(entry("F32", "[3]", "[0,8]"), 12), HasSubstr("do not fit"));
  EXPECT_THAT(error_for(entry("F32", "[2]", "[8,0]"), 8), HasSubstr("do not fit"));
  EXPECT_THAT(error_for(entry("F32", "[4294967296,4294967296]", "[0,0]"), 8),
              HasSubstr("do not fit"));
  EXPECT_THAT(error_for(entry("F64", "[1]", "[0,8]"), 8), HasSubstr("F64"));
  EXPECT_THAT(error_for(entry("F32", "\"2\"", "[0,8]"), 8), HasSubstr("malformed"));
  EXPECT_THAT(error_for("{\"w\":", 8), HasSubstr("not valid JSON"));
  for (const char* shape : {"[1e300]", "[2.5]", "[18446744073709551615]"}) {
    EXPECT_THAT(error_for(entry("F32", shape, "[0,8]"), 8), HasSubstr("not a whole number"));
  }
  EXPECT_THAT(error_for(entry("F32", "[2]", "[-8,0]"), 8), HasSubstr("-8 is out of range"));
}

TEST_F(SafetensorsTest, RefusesTensorsThatShareBytes) {
  const auto header = [](int begin, int end) {
    return concat(R"({"a":{"dtype":"I8","shape":[4],"data_offsets":[4,8]},)",
                  R"("b":{"dtype":"I8","shape":[)", end - begin, R"(],"data_offsets":[)", begin,
                  ",", end, "]}}");
  };
  for (const auto& [begin, end] : {std::pair(4, 8), {0, 5}, {7, 12}, {5, 6}, {0, 12}}) {
    EXPECT_THAT(error_for(header(begin, end), 12), HasSubstr("\"b\" lies within another"));
  }
}

TEST_F(SafetensorsTest, RefusesJsonThatWouldMakeAHugeTree) {
  EXPECT_THAT(error_for("{\"w\":" + std::string(2000000, '['), 0), HasSubstr("JSON values"));
}

TEST_F(SafetensorsTest, QuotesLittleOfAFileAndOnlyWhatPrints) {
  const std::string name = "\\u001b[2J\\u0000" + std::string(5000, 'w');
  EXPECT_THAT(error_for("{\"" + name + R"(":{"dtype":"F64","shape":[],"data_offsets":[0,8]}})", 8),
              HasSubstr("tensor \"?[2J?" + std::string(95, 'w') + "...\" has the type F64"));
}

TEST_F(SafetensorsTest, RecognisesAGitPointer) {
  write_file(path, "version 1\noid sha256:0\nsize 151061672\n");
  EXPECT_THAT(error_of(ErrorCode::kBadModel, [&] { read_safetensors(path, tensors); }),
              HasSubstr("git-lfs"));
}

TEST_F(SafetensorsTest, TakesOnlyTheShardsThatTheIndexNames) {
  write_file(folder / "model.fp32-1.safetensors", "");
  write_file(folder / "model.safetensors.index.json",
             R"({"weight_map":{"a":"2","b":"1","c":"2"}})");
  EXPECT_THAT(safetensors_files(folder.path()), ElementsAre(folder / "1", folder / "2"));

  const auto error_for_shards = [&](const std::string& names) {
    write_file(folder / "model.safetensors.index.json", "{\"weight_map\":[" + names + "]}");
    return error_of(ErrorCode::kBadModel, [&] { safetensors_files(folder.path()); });
  };
  for (const std::string& name :
       {std::string("../elsewhere"), std::string("1\\u0000"), std::string(300, 'a')}) {
    EXPECT_THAT(error_for_shards('"' + name + '"'), HasSubstr("beside it"));
  }
  std::string many = "\"0\"";
  for (int i = 1; i <= 1000; ++i) many += concat(",\"", i, '"');
  EXPECT_THAT(error_for_shards(many), HasSubstr("over 1000 shards"));
}

}  // namespace
}  // namespace harken
