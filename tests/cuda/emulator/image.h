// What a driver reads in a cubin or in PTX before it accepts one.
#pragma once

#include <map>
#include <string>

namespace harken::emulator {

struct ImageFacts {
  bool is_ptx = false;
  int architecture = 0;  // 0 if it is no image
  int toolkit = 0;
  std::map<std::string, int> static_shared_bytes;  // by kernel; a cubin's only
};

ImageFacts read_image(const void* image);

}  // namespace harken::emulator
