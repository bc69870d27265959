#pragma once

#include <cstddef>
#include <functional>

#include "buffer.hpp"
#include "options.hpp"
#include "ranks.hpp"

namespace bench {

// A window of any kind with the same number of bytes on both ranks, addressed in bytes. All of it is collective but
// the getters.
class Window {
 public:
  // Throws NoResult if the MPI refuses.
  Window(WindowKind kind, std::size_t bytes);
  ~Window() { free_handle(); }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  MPI_Win handle() const { return handle_; }

  // The displacement of the target's first byte.
  MPI_Aint start() const { return start_; }

  // Frees the window and makes it again, over the same memory where the caller provides it.
  void remake();

  // Lets the target load and store its own memory, outside any other epoch.
  template <class Element, class Visitor>
  void visit_at_target(Visitor visit) const {
    MPI_Barrier(MPI_COMM_WORLD);
    if (!is_origin()) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, kTarget, 0, handle_);
      visit(static_cast<Element*>(base_));
      MPI_Win_unlock(kTarget, handle_);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }

 private:
  bool is_dynamic() const { return kind_ == WindowKind::dynamic || kind_ == WindowKind::dynamic_allocmem; }
  int make_handle();
  void free_handle();

  WindowKind kind_;
  MPI_Aint bytes_;
  Buffer<std::byte> own_memory_;
  void* base_;
  MPI_Aint start_ = 0;
  MPI_Win handle_ = MPI_WIN_NULL;
};

// Collective. Runs `make`, which returns an MPI error code, and throws NoResult if it failed on either rank.
void make_or_refuse(const std::function<int()>& make);

// Seconds to make and free a window.
double time_window_creation(const Options& options, std::size_t bytes);

}  // namespace bench
