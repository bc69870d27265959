#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>

#include "model.hpp"

namespace farside::test {
namespace {

// Every rank draws the same sequence. No expression draws twice unless it fixes the order, so that a seed means the
// same program with every compiler.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  int below(int limit) { return static_cast<int>(engine_() % limit); }
  bool one_in(int n) { return below(n) == 0; }
  template <typename T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[engine_() % choices.size()];
  }

  int divisor_of(int n) {
    int divisor = 1;
    for (int factor = 2; n > 1; ++factor)
      for (; n % factor == 0; n /= factor)
        if (one_in(2)) divisor *= factor;
    return divisor;
  }

  std::vector<int> permutation(int n) {
    std::vector<int> order(n);
    std::iota(order.begin(), order.end(), 0);
    for (int i = n - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
    return order;
  }

 private:
  std::mt19937_64 engine_;
};

// Draws operands with a given number of elements, none of which overlap.
class OperandMaker {
 public:
  OperandMaker(Dice& dice, Layout element) : dice_(dice), element_(std::move(element)) {}

  const Layout& element() const { return element_; }

  Operand operand(int elements) {
    if (dice_.one_in(3)) return {element_, elements};
    const int count = dice_.one_in(2) ? 1 : dice_.divisor_of(elements);
    return {layout(elements / count, 1 + dice_.below(3)), count};
  }

 private:
  Layout layout(int elements, int depth) {
    if (depth == 0) return elements == 1 ? element_ : contiguous(elements, element_);
    if (elements > 1 && dice_.one_in(8)) return two_members(elements, depth);
    const int children = depth == 1 && dice_.one_in(2) ? elements : dice_.divisor_of(elements);
    return arrange(children, layout(elements / children, depth - 1));
  }

  Layout arrange(int children, const Layout& child) {
    const int length = dice_.divisor_of(children);
    const int count = children / length;
    const int gap = dice_.below(3);
    const MPI_Aint padding = gap * element_.extent();
    switch (dice_.below(8)) {
      case 0:
        return vector(count, length, length + gap, child);
      case 1:  // Never -1 byte, which Open MPI's constructor mistakes for the default stride.
        return hvector(count, length, -(length * child.extent() + padding + element_.extent()), child);
      case 2:
        return indexed(uneven_blocks(children), child);
      case 3: {
        std::vector<int> displacements = dice_.permutation(count);
        for (int& displacement : displacements) displacement *= length + gap;
        return indexed_block(length, displacements, child);
      }
      case 4:
        return subarray({{count + 1, count, dice_.below(2)}, {length + gap, length, gap}},
                        gap == 1 ? MPI_ORDER_FORTRAN : MPI_ORDER_C, resized_to_data(child));
      case 5:
        return contiguous(children, resized(child.lower - padding, child.extent() + padding, child));
      case 6:
        return duplicate(contiguous(children, child));
      default:
        return hvector(count, length, length * child.extent() + padding, child);
    }
  }

  // Open MPI derives the bounds of a subarray correctly only from a child whose lower bound is zero.
  static Layout resized_to_data(const Layout& child) {
    return resized(0, child.extent(), structure({{1, -child.lower, child}}));
  }

  std::vector<Block> uneven_blocks(int children) {
    std::vector<Block> blocks;
    const int longest = 1 + dice_.below(children);
    for (int position = -dice_.below(3); children > 0;) {
      const int length = std::min(children, 1 + dice_.below(longest));
      blocks.push_back({length, position});
      position += length + dice_.below(3);
      children -= length;
    }
    if (dice_.one_in(2)) std::reverse(blocks.begin(), blocks.end());
    return blocks;
  }

  // Resized, because explicit bounds in only one member would hide the other from the extent.
  Layout two_members(int elements, int depth) {
    const int first_elements = 1 + dice_.below(elements - 1);
    const Layout first = layout(first_elements, depth - 1);
    const Layout second = layout(elements - first_elements, depth - 1);
    const Layout both = structure({{1, second.upper - first.lower, first}, {1, 0, second}});
    return resized(both.lower, both.extent(), both);
  }

  Dice& dice_;
  Layout element_;
};

// Runs random epochs. Each divides the windows into disjoint slots, and each slot sees accesses that cannot race.
class Program {
 public:
  Program(const Window& window, const Window& ledger, std::uint64_t seed)
      : window_(window), ledger_(ledger), dice_(seed), model_(window, seed) {
    if (std::getenv("FARSIDE_TEST_MUTATION")) accesses_before_mutation_ = Dice(~seed).below(200);
  }

  void run_round() {
    constexpr void (Program::*modes[])() = {&Program::fences, &Program::post_and_start, &Program::locks,
                                            &Program::lock_all, &Program::transfers};
    (this->*modes[dice_.below(5)])();
    barrier();
  }

 private:
  using Slot = std::vector<Access>;

  void fences() {
    MPI_Win_fence(dice_.among({0, MPI_MODE_NOPRECEDE}), window_);
    for (int remaining = dice_.below(3); remaining >= 0; --remaining) {
      plan(false);
      model_.issue();
      MPI_Win_fence(dice_.among({0, MPI_MODE_NOSTORE}), window_);
      model_.check();
      MPI_Win_fence(remaining > 0 ? 0 : MPI_MODE_NOSUCCEED, window_);
    }
  }

  void post_and_start() {
    for (int remaining = dice_.below(3); remaining >= 0; --remaining) {
      plan(false);
      MPI_Win_post(Group(origins_), 0, window_);
      MPI_Win_start(Group(targets_), 0, window_);
      model_.issue();
      MPI_Win_complete(window_);
      MPI_Win_wait(window_);
      model_.check();
    }
  }

  void locks() {
    plan(true);
    const int exclusive_ranks = dice_.below(256);
    for (const int target : targets_) {
      const bool exclusive = exclusive_ranks >> (world.rank + target) % 8 & 1;
      MPI_Win_lock(exclusive ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, 0, window_);
      model_.issue_to(target);
      model_.wait_for_requests();
      MPI_Win_unlock(target, window_);
    }
    window_.settle();
    model_.check();
  }

  void lock_all() {
    MPI_Win_lock_all(dice_.among({0, MPI_MODE_NOCHECK}), window_);
    for (int remaining = dice_.below(3); remaining >= 0; --remaining) {
      plan(true);
      model_.issue();
      if (dice_.one_in(2)) MPI_Win_flush_local_all(window_);
      model_.wait_for_requests();
      if (dice_.one_in(2))
        MPI_Win_flush_all(window_);
      else
        for (const int target : targets_) MPI_Win_flush(target, window_);
      barrier();
      MPI_Win_sync(window_);
      model_.check();
      barrier();
    }
    MPI_Win_unlock_all(window_);
  }

  // Ranks move amounts under several exclusive locks, taken in order, while others add up under lock_all. Some hold a
  // lock on the other window meanwhile, which comes first in the order.
  void transfers() {
    Dice own(dice_.below(1 << 30) + world.rank);
    for (int steps = 4; steps > 0; --steps) {
      const int outer = own.one_in(3) ? own.below(world.size + 1) : -1;
      if (outer == world.size) MPI_Win_lock_all(0, window_);
      if (outer >= 0 && outer < world.size)
        MPI_Win_lock(own.among({MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE}), outer, 0, window_);
      own.one_in(2) ? audit(own) : transfer(own);
      if (outer >= 0) outer == world.size ? MPI_Win_unlock_all(window_) : MPI_Win_unlock(outer, window_);
    }
  }

  void audit(Dice& own) {
    MPI_Win_lock_all(0, ledger_);
    int sum = 0;
    for (const int target : own.permutation(world.size)) sum += ledger_.get(target, 0);
    MPI_Win_unlock_all(ledger_);
    EXPECT_EQ(sum, 0);
  }

  void transfer(Dice& own) {
    std::vector<int> targets = own.permutation(world.size);
    targets.resize(std::min(world.size, 2 + own.below(2)));
    std::sort(targets.begin(), targets.end());
    int moved = 0;
    for (const int target : targets) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, ledger_);
      const int amount = target == targets.back() ? -moved : 1 + own.below(100);
      moved += amount;
      ledger_.fetch_and_op(amount, MPI_SUM, target, 0);
    }
    for (const int i : own.permutation(static_cast<int>(targets.size()))) MPI_Win_unlock(targets[i], ledger_);
  }

  void plan(bool is_passive) {
    origins_.clear();
    targets_.clear();
    std::vector<MPI_Aint> used(world.size);
    for (int slots = 1 + dice_.below(8 * world.size); slots > 0; --slots) {
      const int target = dice_.below(world.size);
      Slot slot = draw_slot(target);
      // Unaligned, but by the same amount throughout the slot, so that overlapping elements coincide.
      const MPI_Aint start = dice_.one_in(4) ? used[target] + dice_.below(8) : (used[target] + 7) / 8 * 8;
      MPI_Aint end = start;
      for (const Access& access : slot) end = std::max(end, start + access.offset + access.remote.span);
      if (end > window_.size()) continue;
      used[target] = end;
      for (Access& access : slot) {
        access.offset += start;
        access.with_request = is_passive && dice_.one_in(4);
        if (accesses_before_mutation_-- == 0) add_conflict(access, is_passive);
        add(std::move(access));
      }
    }
  }

  void add(Access access) {
    if (access.origin == world.rank) add_once(targets_, access.target);
    if (access.target == world.rank) add_once(origins_, access.origin);
    model_.plan(std::move(access));
  }

  // For the test of the strict checks: a put on the same bytes. Locks might order that of another origin.
  void add_conflict(const Access& victim, bool is_passive) {
    const int origin = is_passive ? victim.origin : dice_.below(world.size);
    add({Call::put, origin, victim.target, victim.offset, victim.remote, victim.remote, {}});
    if (world.rank == 0) std::fprintf(stderr, "mutation: rank %d writes to rank %d\n", origin, victim.target);
  }

  static void add_once(std::vector<int>& ranks, int rank) {
    if (std::find(ranks.begin(), ranks.end(), rank) == ranks.end()) ranks.push_back(rank);
  }

  Slot draw_slot(int target) {
    const int width = dice_.below(4);
    MPI_Datatype types[] = {MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T};
    OperandMaker maker(dice_, predefined(types[width], 1 << width));
    const int origin = dice_.below(world.size);
    Slot slot;
    switch (dice_.below(5)) {
      case 0:
        slot.push_back(draw_access(maker, Call::put, origin, target, MPI_REPLACE));
        break;
      case 1:
        for (int n = dice_.below(3); n >= 0; --n)
          slot.push_back(draw_access(maker, Call::get, dice_.below(world.size), target, MPI_NO_OP));
        break;
      case 2:  // One commutative op from any origins.
        for (MPI_Op op = commutative_op(); slot.empty() || !dice_.one_in(3);)
          slot.push_back(draw_access(maker, Call::accumulate, dice_.below(world.size), target, op));
        break;
      case 3:  // Any atomics from one origin, whose order MPI keeps.
        for (int n = dice_.below(6); n >= 0; --n) {
          const Call call =
              dice_.among({Call::accumulate, Call::get_accumulate, Call::fetch_and_op, Call::compare_and_swap});
          MPI_Op op = dice_.among({commutative_op(), MPI_REPLACE, call == Call::accumulate ? MPI_SUM : MPI_NO_OP});
          slot.push_back(draw_access(maker, call, origin, target, op));
        }
        break;
      default:
        slot = interleaved_puts(maker, target);
    }
    return slot;
  }

  // All ranks write alternate blocks, which shows a put that rewrites its gaps.
  Slot interleaved_puts(OperandMaker& maker, int target) {
    const int count = 1 + dice_.below(200);
    const int length = 1 + dice_.below(5);
    const Layout comb = vector(count, length, length * world.size, maker.element());
    Slot slot;
    for (const int origin : dice_.permutation(world.size))
      slot.push_back({Call::put,
                      origin,
                      target,
                      origin * length * maker.element().extent(),
                      comb,
                      maker.operand(count * length),
                      {}});
    return slot;
  }

  Access draw_access(OperandMaker& maker, Call call, int origin, int target, MPI_Op op) {
    Access access{call, origin, target, dice_.below(3) * maker.element().extent(), {}, {}, {}, op};
    if (call == Call::fetch_and_op || call == Call::compare_and_swap) {
      access.remote = access.source = access.result = maker.element();
      return access;
    }
    const int elements = draw_element_count();
    access.remote = maker.operand(elements);
    if (call != Call::get) access.source = maker.operand(elements);
    if (call == Call::get || call == Call::get_accumulate) access.result = maker.operand(elements);
    return access;
  }

  // Mostly tiny, and a product so that there are many ways to nest it.
  int draw_element_count() {
    const int limit = dice_.one_in(30) ? scaled(1500) : dice_.among({1, 1, 4, 40});
    const int factor = dice_.among({1, 2, 6, limit > 1 ? 48 : 1});
    return factor * (1 + dice_.below(limit));
  }

  MPI_Op commutative_op() {
    return dice_.among({MPI_SUM, MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, MPI_BAND, MPI_BOR, MPI_BXOR});
  }

  const Window& window_;
  const Window& ledger_;  // One int for each rank, whose sum stays zero.
  Dice dice_;
  Model model_;
  int accesses_before_mutation_ = -1;
  std::vector<int> origins_;  // The ranks that access this one in the planned epoch.
  std::vector<int> targets_;  // The ranks that this one accesses.
};

using Random = KindTest;
INSTANTIATE_FOR(Random, all_kinds());

TEST_P(Random, ProgramMatchesTheModel) {
  const int rounds = options.rounds > 0 ? options.rounds : scaled(40);
  const Window window(kind(), scaled(2 * mib));
  const Window ledger(kind(), 4);
  Program program(window, ledger, options.seed * 8 + static_cast<int>(kind()));
  for (int round = 1; round <= rounds; ++round) {
    SCOPED_TRACE(testing::Message() << "repeat on " << world.size << " ranks with --seed=" << options.seed
                                    << " --rounds=" << round << (options.reduced ? " --reduced" : ""));
    program.run_round();
    if (sum_over_ranks(HasFailure()) > 0) break;
  }
}

}  // namespace
}  // namespace farside::test
