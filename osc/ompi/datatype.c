/* Reads Open MPI's datatypes and ops. */
#include "ompi_config.h"

#include "ompi/attribute/attribute.h"
#include "ompi/datatype/ompi_datatype.h"
#include "ompi/op/op.h"
#include "opal/datatype/opal_datatype_internal.h"
#include "osc/ompi/bridge.h"

size_t farside_dense_size(MPI_Datatype type) {
  const uint32_t dense = OMPI_DATATYPE_FLAG_PREDEFINED | OPAL_DATATYPE_FLAG_NO_GAPS;
  return (type->super.flags & dense) == dense ? type->super.size : 0;
}

size_t farside_type_size(MPI_Datatype type) { return type->super.size; }

bool farside_is_predefined(MPI_Datatype type) { return ompi_datatype_is_predefined(type); }

bool farside_is_usable(MPI_Datatype type) {
  return type && type != MPI_DATATYPE_NULL && ompi_datatype_is_committed(type);
}

ptrdiff_t farside_extent(MPI_Datatype type) { return type->super.ub - type->super.lb; }

int farside_type_index(MPI_Datatype type) { return type->d_f_to_c_index; }

bool farside_is_copy_of(MPI_Datatype type, MPI_Datatype named) {
  return type->id == named->id && type->super.size == named->super.size;
}

MPI_Datatype farside_base_type(MPI_Datatype type) {
  if (ompi_datatype_is_predefined(type)) return type;
  return type->args ? ompi_datatype_get_single_predefined_type_from_args(type) : NULL;
}

static struct farside_blocks blocks_of(const ddt_elem_desc_t* element) {
  const size_t item_size = opal_datatype_basicDatatypes[element->common.type]->size;
  return (struct farside_blocks){element->disp, element->blocklen * item_size, element->count, element->extent};
}

bool farside_as_blocks(MPI_Datatype type, struct farside_blocks* blocks) {
  const opal_datatype_t* inner = &type->super;
  if (inner->size == 0 || (inner->flags & OPAL_DATATYPE_FLAG_CONTIGUOUS)) {
    *blocks = (struct farside_blocks){inner->size == 0 ? 0 : inner->true_lb, inner->size, 1, 0};
    return true;
  }
  if (inner->opt_desc.used != 1) return false;
  *blocks = blocks_of(&inner->opt_desc.desc[0].elem);
  return true;
}

/* Not the optimised description, which may cut through the elements that a reduction needs whole. */
void farside_describe_type(MPI_Datatype type, void* compiler) {
  const dt_type_desc_t* description = &type->super.desc;
  for (size_t i = 0; i < description->used; ++i) {
    const dt_elem_desc_t* entry = &description->desc[i];
    if (entry->elem.common.type == OPAL_DATATYPE_LOOP) {
      farside_on_loop(compiler, entry->loop.loops, entry->loop.extent);
    } else if (entry->elem.common.type == OPAL_DATATYPE_END_LOOP) {
      farside_on_loop_end(compiler);
    } else {
      farside_on_blocks(compiler, blocks_of(&entry->elem));
    }
  }
}

void* farside_type_attribute(MPI_Datatype type, int keyval) {
  void* value = NULL;
  int found = 0;
  if (type->d_keyhash) ompi_attr_get_c(type->d_keyhash, keyval, &value, &found);
  return found ? value : NULL;
}

unsigned farside_op_index(MPI_Op op) { return (unsigned)op->o_f_to_c_index - OMPI_OP_BASE_FORTRAN_MAX; }
