# A tarball serves whichever Open MPI runs the job, so nothing in it may point to the one that it was built with.
file(GLOB_RECURSE files ${CPACK_TEMPORARY_DIRECTORY}/*)
foreach(file IN LISTS files)
  file(READ ${file} magic LIMIT 4 HEX)
  if(magic STREQUAL 7f454c46)
    file(RPATH_REMOVE FILE ${file})
  endif()
endforeach()
