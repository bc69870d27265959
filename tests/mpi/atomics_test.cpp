#include <algorithm>
#include <cstring>
#include <numeric>

#include "model.hpp"

namespace farside::test {
namespace {

using Atomics = KindTest;
INSTANTIATE_FOR(Atomics, all_kinds());

TEST_P(Atomics, FetchAndAddGivesEachTicketOnceAndInOrder) {
  const int count = scaled(1000);
  const int one = 1;
  const Window window(kind(), 4);
  std::vector<int> mine(count);
  window.epoch([&] {
    for (int& ticket : mine)
      MPI_Fetch_and_op(&one, &ticket, MPI_INT, world.last, window.at(world.last), MPI_SUM, window);
  });
  EXPECT_TRUE(std::is_sorted(mine.begin(), mine.end()));
  std::vector<int> all(count * world.size);
  MPI_Allgather(mine.data(), count, MPI_INT, all.data(), count, MPI_INT, MPI_COMM_WORLD);
  std::sort(all.begin(), all.end());
  for (int i = 0; i < count * world.size && !HasFailure(); ++i) EXPECT_EQ(all[i], i);
}

TEST_P(Atomics, CompareAndSwapLosesNoIncrement) {
  const int rounds = scaled(40);
  const Window window(kind(), 4);
  window.epoch([&] {
    for (int done = 0, guess = 0; done < rounds;) {
      const int old = window.compare_and_swap(guess + 1, guess, 0, 0);
      done += old == guess;
      guess = old == guess ? old + 1 : old;
    }
  });
  EXPECT_EQ(window.local(0), world.rank == 0 ? rounds * world.size : 0);
}

TEST_P(Atomics, TheWholeTargetIsFetchedThoughTheOriginIsShorter) {
  const Window window(kind(), 16);
  const int ones[] = {1, 1};
  std::fill_n(window.data<int>(), 4, 7);
  window.epoch([&] {
    for (const int operands : {0, 2}) {
      int fetched[4] = {};
      MPI_Request request;
      MPI_Rget_accumulate(ones, operands, MPI_INT, fetched, 4, MPI_INT, world.next, window.at(world.next), 4, MPI_INT,
                          MPI_SUM, window, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      EXPECT_TRUE(all_equal(fetched, 4, 7)) << operands << " operands";
    }
  });
  EXPECT_TRUE(all_equal(window.data<int>(), 2, 8));
  EXPECT_TRUE(all_equal(window.data<int>() + 2, 2, 7));
}

TEST_P(Atomics, BytesMayReplaceAndFetchAnotherType) {
  const Window window(kind(), 8);
  const int values[] = {1000, 1000};
  int fetched[2] = {};
  const MPI_Aint where = window.at(world.next);
  window.epoch([&] {
    MPI_Accumulate(values, 8, MPI_BYTE, world.next, where, 2, MPI_INT, MPI_REPLACE, window);
    MPI_Get_accumulate(nullptr, 0, MPI_BYTE, fetched, 8, MPI_BYTE, world.next, where, 2, MPI_INT, MPI_NO_OP, window);
  });
  EXPECT_TRUE(all_equal(window.data<int>(), 2, 1000));
  EXPECT_TRUE(all_equal(fetched, 2, 1000));
}

TEST_P(Atomics, TypesOfFortranKindsAreSummed) {
  const Window window(kind(), 16);
  MPI_Datatype integer;
  MPI_Datatype real;
  MPI_Type_create_f90_integer(9, &integer);
  MPI_Type_create_f90_real(15, MPI_UNDEFINED, &real);
  const int whole = 200;
  const double half = 0.5;
  window.epoch([&] {
    for (int i = 0; i < 3; ++i) {
      MPI_Accumulate(&whole, 1, integer, world.next, window.at(world.next), 1, integer, MPI_SUM, window);
      MPI_Accumulate(&half, 1, real, world.next, window.at(world.next, 8), 1, real, MPI_SUM, window);
    }
  });
  EXPECT_EQ(window.local(0), 600);
  EXPECT_EQ(window.data<double>()[1], 1.5);
}

// Sizes and layouts that are likely to take different paths overlap at the start of the window.
TEST_P(Atomics, OrderHoldsAcrossSmallAndLargeOperations) {
  const int large = scaled(20000);
  const Layout word = predefined(MPI_UINT64_T, 8);
  const Operand shapes[] = {{word, large}, word, {word, 5}, vector(large / 8, 1, 2, word), {word, 600}};
  MPI_Op ops[] = {MPI_REPLACE, MPI_SUM, MPI_BXOR};
  const Window window(kind(), 8 * large);
  Model model(window, 1);
  for (int origin = 0; origin < world.size; ++origin) {
    const int target = (origin + 1) % world.size;
    for (int i = 0; i < 15; ++i) {
      const Operand& shape = shapes[i % 5];
      model.plan({i % 2 ? Call::get_accumulate : Call::accumulate, origin, target, 0, shape, shape, shape, ops[i % 3]});
      if (i % 4 == 3) continue;
      model.plan({i % 4 ? Call::fetch_and_op : Call::compare_and_swap, origin, target, 0, word, word, word,
                  i % 4 == 1 ? MPI_SUM : MPI_NO_OP});
    }
  }
  model.run_epoch();
}

// All ranks add to one array at once, in bulk, strided and one element at a time, for long enough to collide.
template <typename T>
void check_contended_sums(Kind kind, MPI_Datatype type, int offset) {
  constexpr int count = 64;
  constexpr int size = sizeof(T);
  const int rounds = scaled(200);
  const Window window(kind, offset + count * size);
  const Layout every_other = vector(count / 2, 1, 2, predefined(type, size));
  const std::vector<T> ones(count, 1);
  std::vector<T> fetched(rounds);
  const MPI_Aint where = window.at(0, offset);
  window.epoch([&] {
    for (T& old : fetched) {
      MPI_Accumulate(ones.data(), count, type, 0, where, count, type, MPI_SUM, window);
      MPI_Fetch_and_op(ones.data(), &old, type, 0, where, MPI_SUM, window);
      MPI_Accumulate(ones.data(), count / 2, type, 0, where, 1, every_other, MPI_SUM, window);
      MPI_Accumulate(ones.data(), 1, type, 0, where + size, 1, type, MPI_SUM, window);
    }
  });
  std::vector<T> sums(count);
  std::memcpy(sums.data(), window.data() + offset, count * size);
  for (int i = 0; i < count && world.rank == 0 && !testing::Test::HasFailure(); ++i) {
    const int per_round = 1 + (i % 2 == 0) + (i < 2);
    EXPECT_EQ(static_cast<double>(sums[i]), per_round * rounds * world.size) << "element " << i;
  }
}

TEST_P(Atomics, ContendedIntegers) { check_contended_sums<std::int64_t>(kind(), MPI_INT64_T, 0); }
TEST_P(Atomics, ContendedNarrowIntegers) { check_contended_sums<std::int16_t>(kind(), MPI_INT16_T, 2); }
TEST_P(Atomics, ContendedUnalignedDoubles) { check_contended_sums<double>(kind(), MPI_DOUBLE, 61); }
TEST_P(Atomics, ContendedLongDoubles) { check_contended_sums<long double>(kind(), MPI_LONG_DOUBLE, 0); }

// No single CPU atomic covers these 32 bytes.
TEST_P(Atomics, WideElementsAreNeverTorn) {
  struct Complex {
    long double real, imaginary;
  };
  const int rounds = scaled(300);
  MPI_Datatype type = MPI_C_LONG_DOUBLE_COMPLEX;
  const Window window(kind(), sizeof(Complex));
  std::vector<Complex> written(rounds);
  std::vector<Complex> read(rounds);
  window.epoch([&] {
    for (int i = 0; i < rounds; ++i) {
      written[i].real = written[i].imaginary = i * world.size + world.rank;
      MPI_Fetch_and_op(&written[i], &read[i], type, 0, window.at(0), i % 2 ? MPI_NO_OP : MPI_REPLACE, window);
    }
  });
  EXPECT_TRUE(std::all_of(read.begin(), read.end(), [](const Complex& z) { return z.real == z.imaginary; }));
}

// Long enough for the queue, with each kind of call that must not pass it.
TEST_P(Atomics, BurstsKeepTheirOrder) {
  constexpr int count = 50;
  const Window window(kind(), count * sizeof(int));
  std::vector<int> expected(count);
  std::vector<int> operands(scaled(40000));
  std::iota(operands.begin(), operands.end(), 1);
  window.epoch([&] {
    for (const int& operand : operands) {
      const int index = operand * 7 % count;
      const MPI_Aint where = window.at(world.next, MPI_Aint{4} * index);
      const bool replaces = operand % 3 == 0;
      MPI_Accumulate(&operand, 1, MPI_INT, world.next, where, 1, MPI_INT, replaces ? MPI_REPLACE : MPI_SUM, window);
      expected[index] = replaces ? operand : expected[index] + operand;
      if (operand % 900 == 0) {
        EXPECT_EQ(window.fetch_and_op(0, MPI_SUM, world.next, index), expected[index]);
      } else if (operand % 900 == 300) {
        EXPECT_EQ(window.compare_and_swap(0, -1, world.next, index), expected[index]);
      } else if (operand % 900 == 600) {
        MPI_Win_flush(world.next, window);
        EXPECT_EQ(window.get(world.next, index), expected[index]);
      }
    }
  });
  EXPECT_EQ(std::vector(window.data<int>(), window.data<int>() + count), expected);
}

// Ranks map the memory at different addresses, and each must still take the same lock for an element.
TEST_P(Atomics, WordsAndLongSumsOverSeveralLocksLoseNothing) {
  constexpr int count = 40 * kib;
  constexpr int apart = 1021;
  const int rounds = scaled(60);
  const std::vector<int64_t> ones(count, 1);
  for (const int shift : {0, 4}) {
    const Window window(kind(), 8 * count + shift);
    window.epoch([&] {
      for (int round = 0; round < rounds; ++round) {
        MPI_Accumulate(ones.data(), count, MPI_INT64_T, 0, window.at(0, shift), count, MPI_INT64_T, MPI_SUM, window);
        for (int i = 0; i < 10 * count; i += apart) {
          const MPI_Aint where = window.at(0, shift + 8 * (i / apart / 10 * apart));
          MPI_Accumulate(ones.data(), 1, MPI_INT64_T, 0, where, 1, MPI_INT64_T, MPI_SUM, window);
        }
      }
    });
    std::vector<int64_t> expected(count, int64_t{rounds} * world.size);
    for (int i = 0; i < 10 * count; i += apart) expected[i / apart / 10 * apart] += int64_t{rounds} * world.size;
    const auto* bytes = reinterpret_cast<const uint8_t*>(expected.data());
    EXPECT_TRUE(world.rank != 0 || same_bytes(window.data() + shift, {bytes, count * sizeof(int64_t)})) << shift;
  }
}

}  // namespace
}  // namespace farside::test
