// The harken program, as a shell runs it.
#pragma once

#include <cstdlib>

#include "api/library_test.h"

namespace harken {

struct Finished {
  bool succeeded;
  std::string out;
  std::string err;
  int code;
};

class Program : public LibraryTest {
 protected:
  Program() {
    std::filesystem::current_path(scratch.path());
    write_file("talk.wav", wave_bytes(sound));
    environment.set("CUDA_VISIBLE_DEVICES", "-1");
  }
  ~Program() override { std::filesystem::current_path(start_); }

  static Finished run(const std::string& arguments, const char* program = HARKEN_PROGRAM) {
    const std::string command = concat(
        in_quotes(std::filesystem::absolute(program).make_preferred()), " >out 2>err ", arguments);
#ifdef _WIN32
    const int status = _wsystem(path_from_utf8('"' + command + '"').c_str());
#else
    const int waited = std::system(command.c_str());
    const int status = WIFEXITED(waited) ? WEXITSTATUS(waited) : -1;
#endif
    Finished finished = {status == 0, read_file("out"), read_file("err"), status};
    std::erase(finished.out, '\r');
    std::erase(finished.err, '\r');
    return finished;
  }

  static std::string complaint(const std::string& arguments) {
    const Finished finished = run(arguments);
    EXPECT_FALSE(finished.succeeded) << arguments;
    EXPECT_EQ(finished.out, "") << arguments;
    return finished.err;
  }

  std::string expected_line() {
    return std::string(
        Model("seeded.gguf", options()).transcribe(Audio::samples(sound)).format("txt"));
  }

  const std::string seeded = "-m seeded.gguf --vad none ";

 private:
  Path start_ = std::filesystem::current_path();
};

}  // namespace harken
