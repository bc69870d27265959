#include "window.hpp"

#include "result.hpp"
#include "timing.hpp"

namespace bench {

Buffer<std::byte> memory_for(WindowKind kind, std::size_t bytes) {
  if (kind == WindowKind::allocate) return {nullptr, nullptr};
  if (kind == WindowKind::create || kind == WindowKind::dynamic) return heap_buffer<std::byte>(bytes);
  std::byte* memory = nullptr;
  MPI_Alloc_mem(static_cast<MPI_Aint>(bytes), MPI_INFO_NULL, &memory);
  return {memory, [](void* allocated) { MPI_Free_mem(allocated); }};
}

void make_or_refuse(const std::function<int()>& make) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const int error = make();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  if (!on_all_ranks(error == MPI_SUCCESS)) throw NoResult::window_refused();
}

Window::Window(WindowKind kind, std::size_t bytes)
    : kind_(kind),
      bytes_(static_cast<MPI_Aint>(bytes)),
      own_memory_(memory_for(kind, bytes)),
      base_(own_memory_.get()),
      starts_(rank_count()) {
  make_or_refuse([this] { return make_handle(); });
  if (is_dynamic()) {
    MPI_Aint address = 0;
    MPI_Get_address(base_, &address);
    MPI_Allgather(&address, 1, MPI_AINT, starts_.data(), 1, MPI_AINT, MPI_COMM_WORLD);
  }
}

void Window::remake() {
  free_handle();
  make_handle();
}

int Window::make_handle() {
  if (kind_ == WindowKind::allocate)
    return MPI_Win_allocate(bytes_, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base_, &handle_);
  if (!is_dynamic()) return MPI_Win_create(base_, bytes_, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &handle_);
  const int error = MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &handle_);
  return error != MPI_SUCCESS ? error : MPI_Win_attach(handle_, base_, bytes_);
}

void Window::free_handle() {
  if (is_dynamic()) MPI_Win_detach(handle_, base_);
  MPI_Win_free(&handle_);
}

double time_window_creation(const Options& options, std::size_t bytes) {
  Window window(options.window, bytes);
  const auto remake = [&window] { window.remake(); };
  const Timing timing = time_steps(options.seconds_per_row, remake, remake);

  // The last window must work, up to its last byte.
  constexpr char kMark = 42;
  window.visit_at_target<char>([&](char* memory) { memory[bytes - 1] = 0; });
  if (is_origin()) {
    MPI_Win_lock(MPI_LOCK_SHARED, kTarget, 0, window.handle());
    MPI_Put(&kMark, 1, MPI_CHAR, kTarget, window.start() + static_cast<MPI_Aint>(bytes) - 1, 1, MPI_CHAR,
            window.handle());
    MPI_Win_unlock(kTarget, window.handle());
  }
  bool right = true;
  window.visit_at_target<char>([&](const char* memory) { right = memory[bytes - 1] == kMark; });
  require_right_data(right);
  return timing.seconds_each;
}

}  // namespace bench
