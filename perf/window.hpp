#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "buffer.hpp"
#include "options.hpp"
#include "ranks.hpp"

namespace bench {

// A window of any kind with the same number of bytes on all ranks, addressed in bytes. All of it is collective but
// the getters.
class Window {
 public:
  // Throws NoResult if the MPI refuses.
  Window(WindowKind kind, std::size_t bytes);
  ~Window() { free_handle(); }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  MPI_Win handle() const { return handle_; }

  void* base() const { return base_; }

  // The displacement of a rank's first byte.
  MPI_Aint start(int rank = kTarget) const { return starts_[rank]; }

  // Frees the window and makes it again, over the same memory where the caller provides it.
  void remake();

  // Lets the ranks that take part load and store their own memory, outside any other epoch.
  template <class Element, class Visitor>
  void visit_own(Visitor visit, bool takes_part = true) const {
    MPI_Barrier(MPI_COMM_WORLD);
    if (takes_part) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, own_rank(), 0, handle_);
      visit(static_cast<Element*>(base_));
      MPI_Win_unlock(own_rank(), handle_);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }

  template <class Element, class Visitor>
  void visit_at_target(Visitor visit) const {
    visit_own<Element>(visit, own_rank() == kTarget);
  }

 private:
  bool is_dynamic() const { return kind_ == WindowKind::dynamic || kind_ == WindowKind::dynamic_allocmem; }
  int make_handle();
  void free_handle();

  WindowKind kind_;
  MPI_Aint bytes_;
  Buffer<std::byte> own_memory_;
  void* base_;
  std::vector<MPI_Aint> starts_;
  MPI_Win handle_ = MPI_WIN_NULL;
};

// From the heap or from MPI_Alloc_mem, as the kind says. Null where MPI allocates it with the window.
Buffer<std::byte> memory_for(WindowKind kind, std::size_t bytes);

// Collective. Runs `make`, which returns an MPI error code, and throws NoResult if it failed on any rank.
void make_or_refuse(const std::function<int()>& make);

// Seconds to make and free a window.
double time_window_creation(const Options& options, std::size_t bytes);

}  // namespace bench
