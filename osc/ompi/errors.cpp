#include "osc/ompi/errors.hpp"

#include <array>

#include "common/trace.hpp"

namespace farside {

int error_class(Fault fault) {
  constexpr std::array kClasses{
      MPI_ERR_ARG,        MPI_ERR_RMA_ATTACH, MPI_ERR_BASE,     MPI_ERR_COUNT,    MPI_ERR_DISP,      MPI_ERR_RMA_FLAVOR,
      MPI_ERR_GROUP,      MPI_ERR_NO_MEM,     MPI_ERR_OP,       MPI_ERR_OTHER,    MPI_ERR_RMA_RANGE, MPI_ERR_RANK,
      MPI_ERR_RMA_SHARED, MPI_ERR_SIZE,       MPI_ERR_RMA_SYNC, MPI_ERR_TRUNCATE, MPI_ERR_TYPE};
  static_assert(kClasses.size() == static_cast<size_t>(Fault::type) + 1);
  return kClasses[static_cast<size_t>(fault)];
}

bool is_fatal(MPI_Errhandler handler) {
#ifdef MPI_ERRORS_ABORT
  if (handler == MPI_ERRORS_ABORT) return true;
#endif
  return handler == MPI_ERRORS_ARE_FATAL;
}

int report_error(MPI_Win win, const char* call) noexcept {
  const Error error = current_error();
  if (is_fatal(farside_error_handler(win)) || trace::enabled(trace::Topic::windows)) {
    trace::line(call, " failed on ", window_of(win).observer().who(), ": ", error.what());
  }
  if (!is_fatal(farside_error_handler(win))) attempt([&] { window_of(win).reclaim_buffers(); });
  return error_class(error.fault());
}

int serve_others(PollCounts& polls) noexcept {
  polls.restart();
  ompi::progress();
  return MPI_SUCCESS;
}

}  // namespace farside
