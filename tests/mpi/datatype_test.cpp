#include <cstring>

#include "model.hpp"

namespace farside::test {
namespace {

using Datatypes = KindTest;
INSTANTIATE_FOR(Datatypes, all_kinds());

constexpr Call bulk_calls[] = {Call::put, Call::get, Call::accumulate, Call::get_accumulate};

Layout word() { return predefined(MPI_UINT32_T, 4); }

// Ways to lay out 24 words in at most a KiB.
std::vector<Operand> catalogue() {
  const Layout w = word();
  std::vector<Operand> all;
  const auto add = [&all](const Layout& layout, int count) { all.emplace_back(layout, count); };
  add(w, 24);
  add(contiguous(6, w), 4);
  add(vector(8, 3, 5, w), 1);
  add(vector(4, 1, 2, w), 6);
  add(hvector(6, 4, -28, w), 1);
  add(hvector(3, 2, -12, w), 4);
  add(indexed({{5, 20}, {0, 9}, {1, 3}, {11, 30}, {7, 8}}, w), 1);
  add(hindexed({{24, 40}}, w), 1);
  add(hindexed({{2, -16}, {4, 8}}, w), 4);
  add(indexed_block(2, {9, 0, 4, 6}, w), 3);
  add(structure({{2, 64, w}, {1, 0, vector(3, 2, 4, w)}, {2, 80, contiguous(2, w)}}), 2);
  add(subarray({{3, 2, 1}, {5, 3, 1}, {6, 4, 2}}, MPI_ORDER_C, w), 1);
  add(subarray({{6, 4, 1}, {4, 3, 0}}, MPI_ORDER_FORTRAN, w), 2);
  add(darray(8, 13, w), 1);
  add(resized(-4, 12, w), 24);
  add(resized(0, 4, vector(4, 1, 6, w)), 6);  // A transpose: the items interleave.
  add(vector(2, 2, 3, indexed({{1, 4}, {2, 0}}, vector(2, 1, 2, w))), 1);
  add(duplicate(vector(12, 2, 3, w)), 1);
  add(duplicate(w), 24);
  return all;
}

// Plans the same access from every rank to the next one.
void plan_ring(Model& model, Access access) {
  for (int rank = 0; rank < world.size; ++rank) {
    access.origin = rank;
    access.target = (rank + 1) % world.size;
    model.plan(access);
  }
}

TEST_P(Datatypes, EveryConstructorOnEitherSide) {
  const std::vector<Operand> all = catalogue();
  const int count = static_cast<int>(all.size());
  const Window window(kind(), count * count * kib);
  Model model(window, 1);
  for (const Call call : bulk_calls) {
    for (int remote = 0; remote < count; ++remote)
      for (int local = 0; local < scaled(count); ++local)
        plan_ring(model, {call, 0, 0, (remote * count + local) * kib, all[remote], all[local],
                          all[call == Call::get ? local : (local + remote) % count], MPI_SUM, local % 4 == 1});
    model.run_epoch();
  }
}

TEST_P(Datatypes, BlocksOfEverySize) {
  constexpr int blocks = 9;
  const Layout byte = predefined(MPI_UINT8_T, 1);
  const Window window(kind(), 128 * kib);
  Model model(window, 2);
  for (const Call call : bulk_calls) {
    MPI_Aint offset = 0;
    for (int length = 1; length <= 130; length += length < 34 ? 1 : 6) {
      const Operand local(vector(blocks, length, length + 1 + length % 2, byte));
      const Operand remote(vector(blocks, length, length + 3, byte));
      plan_ring(model, {call, 0, 0, offset, remote, local, local, MPI_BXOR});
      offset += remote.span;
    }
    model.run_epoch();
  }
}

// Neither the data nor the list of blocks fits in one message, and the two sides' blocks never line up.
TEST_P(Datatypes, LargeLayouts) {
  const int count = scaled(15000);
  std::vector<int> scattered(count);
  for (int i = 0; i < count; ++i) scattered[i] = i * 7919 % count * 3;
  const Operand list(indexed_block(2, scattered, word()));
  const Operand rows(vector(2, count, count + 5, word()));
  const Window window(kind(), list.span + rows.span);
  Model model(window, 3);
  for (const Call call : bulk_calls) {
    plan_ring(model, {call, 0, 0, 0, list, rows, rows, MPI_SUM});
    plan_ring(model, {call, 0, 0, list.span, rows, list, list, MPI_SUM});
    model.run_epoch();
  }
}

// Each round's types are likely to get the addresses of the last, which a stale cache would take for the same types.
TEST_P(Datatypes, FreedBeforeTheFlush) {
  const Window window(kind(), 64 * kib);
  Model model(window, 4);
  for (int stride = 2; stride < 10; ++stride) {
    plan_ring(model, {bulk_calls[stride % 4], 0, 0, 0, vector(1500, 1, stride, word()),
                      vector(750, 2, stride + 1, word()), vector(500, 3, stride + 2, word()), MPI_SUM});
    model.run_epoch();
  }
}

TEST_P(Datatypes, StructOfMixedTypesLeavesItsPaddingAlone) {
  constexpr int count = 50;
  constexpr int extent = 24;
  const Layout record = resized(
      0, extent,
      structure(
          {{1, 0, predefined(MPI_CHAR, 1)}, {1, 8, predefined(MPI_DOUBLE, 8)}, {3, 16, predefined(MPI_SHORT, 2)}}));
  const auto without_padding = [](Bytes bytes) {
    for (std::size_t i = 0; i < bytes.size(); ++i)
      if ((i % extent >= 1 && i % extent < 8) || i % extent >= 22) bytes[i] = 0;
    return bytes;
  };
  const Window window(kind(), count * extent);
  const Bytes sent = noise(count * extent, world.rank);
  window.epoch([&] { MPI_Put(sent.data(), count, record, world.next, window.at(world.next), count, record, window); });
  EXPECT_TRUE(same_bytes(window.data(), without_padding(noise(count * extent, world.previous))));

  std::memcpy(window.data(), sent.data(), sent.size());
  Bytes fetched(count * extent);
  window.epoch(
      [&] { MPI_Get(fetched.data(), count, record, world.next, window.at(world.next), count, record, window); });
  EXPECT_TRUE(same_bytes(fetched.data(), without_padding(noise(count * extent, world.next))));
}

TEST_P(Datatypes, AbsoluteAddressesFromBottom) {
  const auto absolute = [](const int* address) {
    MPI_Aint displacement = 0;
    MPI_Get_address(address, &displacement);
    return structure({{1, displacement, predefined(MPI_INT, 4)}});
  };
  const Window window(kind(), 4);
  const MPI_Aint where = window.at(world.next);
  const int value = 21;
  int before = 0;
  int after = 0;
  window.epoch([&] {
    MPI_Put(MPI_BOTTOM, 1, absolute(&value), world.next, where, 1, MPI_INT, window);
    MPI_Win_flush(world.next, window);
    MPI_Get_accumulate(MPI_BOTTOM, 1, absolute(&value), MPI_BOTTOM, 1, absolute(&before), world.next, where, 1, MPI_INT,
                       MPI_SUM, window);
    MPI_Win_flush(world.next, window);
    MPI_Get(MPI_BOTTOM, 1, absolute(&after), world.next, where, 1, MPI_INT, window);
  });
  EXPECT_EQ(before, 21);
  EXPECT_EQ(after, 42);
}

// Only the bytes accessed count, not the bounds of the type.
TEST_P(Datatypes, ExtentMayReachOutsideTheWindow) {
  const Window window(kind(), 68);
  Model model(window, 5);
  for (const Call call : bulk_calls) {
    plan_ring(model, {call, 0, 0, 0, {resized(-32, 64, word()), 2}, {word(), 2}, {word(), 2}, MPI_SUM});
    model.run_epoch();
  }
}

}  // namespace
}  // namespace farside::test
