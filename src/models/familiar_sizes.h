// A server's batches differ in three sizes at once, and would hardly ever meet a recording of their
// own. So once batches vary, each is padded to recent sizes that hold it with little to spare. On
// an H100 that took 64 clients from 1,880 requests a second to 2,080.
#pragma once

#include <vector>

namespace harken {

struct BatchSizes {
  int clips;
  int rows;
  int longest;

  bool operator==(const BatchSizes&) const = default;
};

class FamiliarSizes {
 public:
  BatchSizes fit(BatchSizes wanted);

 private:
  std::vector<BatchSizes> known_;  // the latest last
};

}  // namespace harken
