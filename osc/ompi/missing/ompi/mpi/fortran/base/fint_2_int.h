/* Debian leaves this header out. ompi/op/op.h wants one macro from it, in code that Farside never calls. */
#pragma once

#define OMPI_INT_2_FINT(value) (value)
