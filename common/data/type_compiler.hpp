// Compiles the loops and strided blocks that describe a datatype into as few shapes as it can.
#pragma once

#include <cstdint>
#include <vector>

#include "common/data/layout.hpp"

namespace farside {

class TypeCompiler {
 public:
  // Offsets inside a loop are those of its first pass.
  void add_blocks(int64_t offset, uint64_t length, uint64_t count, int64_t stride);
  void begin_loop(uint64_t count, int64_t stride);
  void end_loop();
  Ref<TypeMap> finish();

 private:
  struct Level {
    uint64_t count = 1;
    int64_t stride = 0;
    std::vector<Shape> shapes{};
    // Lone blocks gather here, relative to the first, until they become one shape.
    int64_t loose_origin = 0;
    std::vector<Block> loose{};
  };

  void add(Level& level, const Shape& shape);
  void add_loose(Level& level, int64_t offset, uint64_t length);
  void close_loose(Level& level);

  Ref<TypeMap> map_ = make_ref<TypeMap>();
  std::vector<Level> levels_{1};
};

}  // namespace farside
