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

void warn_once(std::string_view key, std::string_view warning) {
  if (farside_is_first_on_host(text("farside_", key).c_str())) trace::line(warning);
}

bool forgive(MPI_Win win, Slip slip) {
  constexpr std::array kWarnings{
      "MPI_Win_free is called inside an epoch, which is ended first",
      "a fence asserts MPI_MODE_NOPRECEDE after operations, which it completes all the same",
      "a window is locked although its info has no_locks",
      "memory is attached again, and stays attached until it is detached as often",
      "MPI_Compare_and_swap is given a floating-point type, whose bits it compares",
      "an operation has no epoch for its target, and is carried out at once",
      "a target is flushed without being locked",
      "an epoch is opened inside one of another kind, and both hold",
      "an operation leaves its target's part of a shared window, and is carried out on the next ranks' parts"};
  static_assert(kWarnings.size() == static_cast<size_t>(Slip::beyond_target) + 1);
  static std::array<std::atomic<bool>, kWarnings.size()> is_told{};
  if (farside_error_handler(win) != MPI_ERRORS_ARE_FATAL || window_of(win).checked) return false;
  const auto index = static_cast<size_t>(slip);
  if (!is_told[index].load(std::memory_order_relaxed) && !is_told[index].exchange(true))
    warn_once(text("slip_", index), text(window_of(win).observer().who(), " breaks a rule of MPI: ", kWarnings[index]));
  return true;
}

int serve_others(PollCounts& polls) noexcept {
  polls.restart();
  ompi::progress();
  return MPI_SUCCESS;
}

}  // namespace farside
