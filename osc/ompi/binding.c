#include "ompi_config.h"

#include "ompi/errhandler/errhandler.h"
#include "ompi/mca/osc/osc.h"
#include "ompi/op/op.h"
#include "ompi/runtime/params.h"
#include "ompi/win/win.h"
#include "osc/ompi/binding.h"

bool farside_may_skip_bindings(void) { return !OPAL_WANT_MEMCHECKER && !ompi_mpi_spc_attach_string; }

bool farside_serves_directly(MPI_Win win) {
  return win && win->w_osc_module && win->w_osc_module->osc_put == farside_put;
}

bool farside_allows_op(MPI_Op op, MPI_Datatype type) {
  if (op == MPI_REPLACE) return true;
  if (!op || op == MPI_OP_NULL || op == MPI_NO_OP || !ompi_op_is_intrinsic(op)) return false;
  const int index = ompi_op_ddt_map[type->id];
  return index >= 0 && op->o_func.intrinsic.fns[index];
}

bool farside_allows_displacement(MPI_Win win, MPI_Aint displacement) {
  return displacement >= 0 || win->w_flavor == MPI_WIN_FLAVOR_DYNAMIC;
}

int farside_raise(MPI_Win win, int error, const char* call) {
  ompi_errhandler_invoke(win->error_handler, win, (int)win->errhandler_type, error, call);
  return error;
}
