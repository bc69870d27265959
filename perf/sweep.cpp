// Hardly a size here is round, so that no row sits on a protocol's switch point or a vector's width by design.
#include "sweep.hpp"

#include "contention.hpp"
#include "kernels.hpp"
#include "transfer_rows.hpp"

namespace bench {

namespace {

using enum Element;
using enum Operation;

// Collects the rows of one group, and puts its name before theirs.
struct Group {
  std::vector<Row>& rows;
  std::string name;
  int ranks = 2;
  int threads = 1;

  void add(const std::string& row, const Measure& measure) const {
    rows.push_back({.group = name, .name = name + "-" + row, .measure = measure, .ranks = ranks, .threads = threads});
  }
  void add(const std::string& row, const Transfer& transfer) const { add(row, with(time_transfer, transfer)); }
};

constexpr std::pair<const char*, Operation> kOperations[] = {
    {"put", put}, {"get", get}, {"sum", sum}, {"get-sum", get_sum}};

// An odd number of elements in about so many bytes.
Transfer odd_block(Operation operation, std::size_t bytes) {
  // Long buffers of bytes take long to check, and Open MPI's own sums of 16 or more bytes saturate.
  Element element = bytes < kMB ? uint32 : float64;
  if (bytes < (operation == put || operation == get ? kMB : 16)) element = uint8;
  const auto length = static_cast<int>(bytes / bytes_of(element)) | 1;
  return {.operation = operation, .target = adjacent_blocks(length), .element = element};
}

// Adds a row named OPERATION-SIZE, after `adjust` has changed the transfer.
void add_odd_block(const Group& group, Operation operation, std::size_t bytes,
                   const std::function<void(Transfer&)>& adjust = nullptr, const std::string& suffix = "") {
  Transfer transfer = odd_block(operation, bytes);
  if (adjust) adjust(transfer);
  for (const auto& [name, named] : kOperations) {
    if (named == operation) group.add(std::string(name).append("-").append(size_name(bytes)).append(suffix), transfer);
  }
}

void add_sizes(const Group& group, std::initializer_list<std::size_t> sizes) {
  for (const auto& operation : kOperations) {
    for (const std::size_t bytes : sizes) add_odd_block(group, operation.second, bytes);
  }
}

void add_misaligned(const Group& group) {
  const auto misalign = [](Transfer& transfer) {
    transfer.origin_shift = 3;
    transfer.target_shift = 61;
  };
  for (const Operation operation : {put, get, sum}) {
    for (const std::size_t bytes : {2'900, 190'000}) add_odd_block(group, operation, bytes, misalign);
  }
}

void add_elements(const Group& group) {
  const Shape block = adjacent_blocks(3'001);
  group.add("sum-uint8", {.operation = sum, .target = block, .element = uint8});
  group.add("sum-uint16", {.operation = sum, .target = block, .element = uint16});
  group.add("max-uint8", {.operation = max, .target = block, .element = uint8});
  group.add("max-float", {.operation = max, .target = block, .element = float32});
  group.add("get-sum-one-uint16", {.operation = get_sum, .target = adjacent_blocks(1), .element = uint16});
  group.add("put-strided-uint8", {.operation = put, .target = column(1'003, 3), .element = uint8});
  group.add("sum-strided-uint16", {.operation = sum, .target = strided_blocks(501, 3, 11), .element = uint16});
}

void add_types(const Group& group) {
  const Shape structs = mixed_structs(211);
  const Shape box = subarray(Box{.array = {23, 31, 37}, .sizes = {11, 13, 7}, .starts = {3, 5, 9}});
  const Shape other_box = subarray(Box{.array = {17, 19, 29}, .sizes = {7, 11, 13}, .starts = {2, 1, 4}});
  const Shape large_box = subarray(Box{.array = {61, 67, 71}, .sizes = {43, 47, 53}, .starts = {5, 7, 11}});
  group.add("put-struct", {.operation = put, .target = structs, .origin = structs, .element = uint8});
  group.add("get-struct", {.operation = get, .target = structs, .origin = structs, .element = uint8});
  group.add("sum-struct", {.operation = sum, .target = record_fields(211)});
  group.add("put-3d", {.operation = put, .target = box});
  group.add("get-sum-3d", {.operation = get_sum, .target = box});
  group.add("get-3d-large", {.operation = get, .target = large_box});
  group.add("put-3d-both", {.operation = put, .target = box, .origin = other_box});
  group.add("get-3d-both", {.operation = get, .target = box, .origin = other_box});
  group.add("sum-3d-both", {.operation = sum, .target = box, .origin = other_box});
  group.add("put-indexed-both", {.operation = put, .target = indexed(303, 5), .origin = strided_blocks(505, 3, 7)});
  group.add("get-indexed-both", {.operation = get, .target = strided_blocks(505, 3, 7), .origin = indexed(303, 5)});
  group.add("put-long-blocks-both",
            {.operation = put, .target = strided_blocks(19, 1'501, 2'003), .origin = strided_blocks(79, 361, 401)});
}

// The blocks lie in no order in more memory than the caches hold. The shape is large, so it is made only when needed.
Measure cold(Operation operation, int doubles) {
  return [=](const Options& options) {
    constexpr int kPoolDoubles = 70 * kMB / sizeof(double);
    const int stride = doubles + 22;
    const Shape blocks = shuffled_blocks(doubles, kPoolDoubles / stride, stride);
    return time_transfer(options, {.operation = operation, .target = blocks, .schedule = Schedule::next_block});
  };
}

void add_cold(const Group& group) {
  group.add("put-88B", cold(put, 11));
  group.add("get-5KB", cold(get, 641));
  group.add("sum-90KB", cold(sum, 11'521));
}

std::function<void(Transfer&)> in_a_ring(Sync sync) {
  return [sync](Transfer& transfer) {
    transfer.traffic = Traffic::ring;
    transfer.sync = sync;
  };
}

void add_two_way(const Group& group) {
  for (const Operation operation : {put, get, sum}) {
    for (const std::size_t bytes : {44, 350'000}) add_odd_block(group, operation, bytes, in_a_ring(Sync::flush));
  }
}

void add_contended(const Group& group) {
  group.add("fetch-add", with(time_ranks_drawing, Draw::fetch_add));
  group.add("compare-swap", with(time_ranks_drawing, Draw::compare_swap));
  group.add("lock", with(time_ranks_drawing, Draw::get_and_put_under_lock));
}

void add_windows(const Group& group) {
  const auto among_forty = [](const Transfer& transfer, int busy_windows) -> Measure {
    return [=](const Options& options) { return time_among_forty_windows(options, transfer, busy_windows); };
  };
  group.add("get-sum-1-of-40", among_forty(odd_block(get_sum, 20), 1));
  group.add("put-40-of-40", among_forty(odd_block(put, 301), 40));
}

void add_sync(const Group& group) {
  constexpr std::pair<const char*, Sync> kModes[] = {{"flush", Sync::flush},
                                                     {"flush-all", Sync::flush_all},
                                                     {"flush-local", Sync::flush_local},
                                                     {"lock", Sync::lock},
                                                     {"lock-shared", Sync::lock_shared},
                                                     {"lock-all", Sync::lock_all},
                                                     {"fence", Sync::fence},
                                                     {"pscw", Sync::pscw}};
  for (const auto& [name, sync] : kModes) {
    const std::string mode = name;
    group.add(mode + "-puts", {.operation = put, .target = shuffled_blocks(5, 7, 13), .sync = sync});
    group.add(mode + "-get", {.operation = get, .target = adjacent_blocks(419), .sync = sync});
  }
  group.add("request-put", {.operation = rput, .target = adjacent_blocks(419)});
  group.add("request-get", {.operation = rget, .target = adjacent_blocks(419), .sync = Sync::none});
}

void add_kernels(const Group& group) {
  group.add("hash-table", time_hash_table);
  group.add("halo-fence", with(time_halo_exchange, Sync::fence));
  group.add("halo-pscw", with(time_halo_exchange, Sync::pscw));
  group.add("transpose", time_transpose);
  group.add("work-stealing", time_work_stealing);
}

void add_threads(const Group& group) {
  const auto block_per_thread = [](Transfer& transfer) {
    const int length = transfer.target.block_length;
    transfer.target = shuffled_blocks(length, 2, length + 256);
    transfer.schedule = Schedule::block_per_thread;
  };
  add_odd_block(group, put, 44, block_per_thread);
  add_odd_block(group, get, 2'900, block_per_thread);
  add_odd_block(group, sum, 45'000, block_per_thread);
  group.add("fetch-add", time_threads_drawing);
}

void add_many_ranks(const Group& group) {
  add_odd_block(group, put, 44, in_a_ring(Sync::fence), "-fence");
  add_odd_block(group, sum, 45'000, in_a_ring(Sync::flush));
  add_contended(group);
  add_kernels(group);
}

}  // namespace

std::vector<Row> sweep_rows() {
  std::vector<Row> rows;
  add_sizes({rows, "odd"}, {1, 13, 117, 1'237, 9'973, 70'001, 555'557, 5'300'003});
  add_sizes({rows, "huge"}, {256 * kMB});
  add_misaligned({rows, "misaligned"});
  add_elements({rows, "elements"});
  add_types({rows, "types"});
  add_cold({rows, "cold"});
  add_two_way({rows, "two-way"});
  add_contended({rows, "contended"});
  add_windows({rows, "windows"});
  add_sync({rows, "sync"});
  add_kernels({rows, "kernels"});
  add_threads({.rows = rows, .name = "threads", .threads = 2});
  add_many_ranks({.rows = rows, .name = "ranks4", .ranks = 4});
  add_many_ranks({.rows = rows, .name = "ranks8", .ranks = 8});
  return rows;
}

}  // namespace bench
