# Gets Open MPI's internal headers from an installation, a build directory or a source tree.

# The series, such as 5.0, that an mpi.h, opal_config.h or VERSION file gives. Empty for another MPI's.
function(farside_series_in result file)
  file(STRINGS ${file} lines REGEX "^(#define OMPI_M(AJ|IN)OR_VERSION |major=|minor=)")
  string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
  list(JOIN numbers . series)
  set(${result} "${series}" PARENT_SCOPE)
endfunction()

function(farside_require_series file)
  farside_series_in(series ${file})
  if(NOT series STREQUAL FARSIDE_HOST_VERSION)
    message(FATAL_ERROR "FARSIDE_OMPI_INTERNALS is for Open MPI ${series} (${file}), but the build is for "
                        "${FARSIDE_HOST_VERSION} (${FARSIDE_MPI_HEADER}). Name headers of that series, or configure a "
                        "new build directory with -DMPI_HOME=DIR.")
  endif()
endfunction()

# The value of a line of `ompi_info --parsable`. The rest of the arguments go to ompi_info.
function(farside_ompi_info result key)
  execute_process(COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${FARSIDE_OMPI_INFO} --parsable ${ARGN} OUTPUT_VARIABLE lines
                  COMMAND_ERROR_IS_FATAL ANY)
  if(NOT lines MATCHES "(^|\n)${key}:([^\n]*)")
    message(FATAL_ERROR "${FARSIDE_OMPI_INFO} does not report ${key}")
  endif()
  set(${result} ${CMAKE_MATCH_2} PARENT_SCOPE)
endfunction()

# Runs Open MPI's configure, which writes the headers that a source tree lacks, unless it has run with these options.
function(farside_configure_ompi source build)
  # These two move fields that Farside reads, so they follow the installed Open MPI.
  farside_ompi_info(debug option:debug --config)
  farside_ompi_info(longest_name options:mpi-max-object-name --config)
  # The rest saves time, by leaving out parts whose headers do not depend on it.
  set(command ${source}/configure CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} --enable-debug=${debug}
              --with-max-object-name=${longest_name} --disable-option-checking --disable-dependency-tracking
              --disable-mpi-fortran --disable-oshmem --disable-io-romio --disable-sphinx --without-prrte
              --enable-mca-no-build=btl,coll,common,fbtl,fcoll,fs,io,mtl,op,osc,pml-ucx,sharedfp,topo)
  if(FARSIDE_HOST_VERSION GREATER_EQUAL 5)
    # Without this, the headers refer to symbols that only some installations have. Open MPI 4.1 refuses the value.
    list(APPEND command --with-ft=no)
  endif()
  string(SHA1 stamp "${command}")
  if(EXISTS ${build}/${stamp})
    return()
  endif()
  message(STATUS "Running ${source}/configure for its headers, which takes a minute or more")
  file(REMOVE_RECURSE ${build})
  file(MAKE_DIRECTORY ${build})
  execute_process(COMMAND ${command} WORKING_DIRECTORY ${build} OUTPUT_FILE ${build}/configure.out
                  ERROR_FILE ${build}/configure.out RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${source}/configure failed (${status}). Its output is in ${build}/configure.out.")
  endif()
  file(TOUCH ${build}/${stamp})
endfunction()

# Where Open MPI's own Makefile looks for headers. That covers the hwloc, libevent and PMIx which configure chose.
function(farside_ompi_build_includes result build)
  foreach(name abs_top_srcdir CPPFLAGS)
    file(STRINGS ${build}/Makefile line REGEX "^${name} = " LIMIT_COUNT 1)
    string(REPLACE "${name} = " "" ${name} "${line}")
  endforeach()
  string(REPLACE "$(top_srcdir)" ${abs_top_srcdir} CPPFLAGS "${CPPFLAGS}")
  string(REPLACE "$(top_builddir)" ${build} CPPFLAGS "${CPPFLAGS}")
  string(REGEX MATCHALL "(^| )-(I|iquote|isystem) ?[^ ]+" directories "${CPPFLAGS}")
  list(TRANSFORM directories REPLACE "^ ?-(I|iquote|isystem) ?" "")
  # The installed mpi.h comes first: only it knows the Fortran types.
  set(${result} ${MPI_C_INCLUDE_DIRS} ${build}/opal/include ${directories} PARENT_SCOPE)
endfunction()

# Open MPI 5's headers include PMIx's. Debian keeps those beside Open MPI's.
function(farside_find_pmix headers)
  find_path(FARSIDE_PMIX_HEADERS pmix.h HINTS ${MPI_C_INCLUDE_DIRS} ${headers}/.. ${headers}/../../../pmix2/include
            PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pmix2/include DOC "The directory of pmix.h")
  if(NOT FARSIDE_PMIX_HEADERS)
    message(FATAL_ERROR "The headers in ${headers} need PMIx's. Name the directory of pmix.h with "
                        "-DFARSIDE_PMIX_HEADERS=DIR, or Open MPI's source tree with -DFARSIDE_OMPI_INTERNALS=DIR.")
  endif()
endfunction()

function(farside_internal_headers result place)
  foreach(headers ${place} ${place}/openmpi ${place}/include/openmpi)
    if(EXISTS ${headers}/opal_config.h)
      farside_require_series(${headers}/opal_config.h)
      if(FARSIDE_HOST_VERSION GREATER_EQUAL 5)
        farside_find_pmix(${headers})
      endif()
      set(${result} ${headers} PARENT_SCOPE)
      return()
    endif()
  endforeach()

  if(EXISTS ${place}/opal/include/opal_config.h AND EXISTS ${place}/Makefile)
    set(build ${place})
    farside_require_series(${build}/opal/include/opal_config.h)
  elseif(NOT EXISTS ${place}/ompi/include/ompi_config.h)
    message(FATAL_ERROR "FARSIDE_OMPI_INTERNALS is ${place}, which is neither a source or build tree of Open MPI nor "
                        "an installation with include/openmpi/opal_config.h. See docs/install.md.")
  elseif(NOT EXISTS ${place}/configure)
    message(FATAL_ERROR "${place} has no configure script. Run autogen.pl there, or unpack a release of Open MPI.")
  else()
    set(build ${PROJECT_BINARY_DIR}/openmpi)
    farside_require_series(${place}/VERSION)
    farside_configure_ompi(${place} ${build})
  endif()
  farside_ompi_build_includes(directories ${build})
  set(${result} ${directories} PARENT_SCOPE)
endfunction()
