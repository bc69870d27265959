! One operation of 8 bytes and a flush, through Fortran's mpi module. It takes farside-bench's options, and prints as
! it does.
program caller
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int64, output_unit
  use mpi
  implicit none
  integer, parameter :: origin = 0, target = 1, batches = 9
  integer(int64), parameter :: first_value = 7
  integer(MPI_ADDRESS_KIND), parameter :: at = 0, bytes = 8
  integer(int64), asynchronous :: one = 1, fetched
  double precision :: seconds = 0.1d0
  character(len=64) :: argument, setting
  character(len=64), allocatable :: rows(:)
  integer :: rank, win, error, i

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  allocate (rows(0))
  i = 1
  do while (i <= command_argument_count())
    call get_command_argument(i, argument)
    if (argument(1:2) == '--') then
      i = i + 1
      call get_command_argument(i, setting)
      if (argument == '--seconds') read (setting, *) seconds
      if (argument == '--cpus') call pin(setting)
    else
      rows = [rows, argument]
    end if
    i = i + 1
  end do
  call report('# farside-bench')
  do i = 1, size(rows)
    call report(trim(rows(i))//' '//trim(adjustl(measure(rows(i)))))
  end do
  call MPI_Finalize(error)

contains

  subroutine report(line)
    character(*), intent(in) :: line
    if (rank == origin) print '(a)', line
    flush (output_unit)
  end subroutine

  subroutine pin(two_cpus)
    character(*), intent(in) :: two_cpus
    interface
      integer(c_int) function sched_setaffinity(pid, mask_bytes, mask) bind(c)
        import
        integer(c_int), value :: pid
        integer(c_size_t), value :: mask_bytes
        integer(c_int64_t) :: mask(*)
      end function
    end interface
    integer :: cpus(0:1)
    integer(c_int64_t) :: mask(0:15)
    read (two_cpus, *) cpus
    mask = 0
    mask(cpus(rank)/64) = ibset(0_c_int64_t, mod(cpus(rank), 64))
    if (sched_setaffinity(0, c_sizeof(mask), mask) /= 0) error stop 'cannot pin to --cpus'
  end subroutine

  ! The seconds of each.
  double precision function time_each(row, count)
    character(*), intent(in) :: row
    integer, intent(in) :: count
    integer :: kind, n
    kind = findloc([character(len=17) :: 'fortran-put', 'fortran-get', 'fortran-sum', 'fortran-fetch-add'] == row, &
                   .true., 1)
    if (kind == 0) error stop 'no such row'
    time_each = MPI_Wtime()
    do n = 1, count
      select case (kind)
      case (1)
        call MPI_Put(one, 1, MPI_INTEGER8, target, at, 1, MPI_INTEGER8, win, error)
      case (2)
        call MPI_Get(fetched, 1, MPI_INTEGER8, target, at, 1, MPI_INTEGER8, win, error)
      case (3)
        call MPI_Accumulate(one, 1, MPI_INTEGER8, target, at, 1, MPI_INTEGER8, MPI_SUM, win, error)
      case (4)
        call MPI_Fetch_and_op(one, fetched, MPI_INTEGER8, target, at, MPI_SUM, win, error)
      end select
      call MPI_Win_flush(target, win, error)
    end do
    time_each = (MPI_Wtime() - time_each)/count
  end function

  character(len=24) function measure(row)
    character(*), intent(in) :: row
    type(c_ptr) :: base
    integer(int64), pointer, volatile :: word
    integer(int64) :: found, total, expected(2)
    double precision :: times(batches)
    integer :: count, n

    measure = 'refused'
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, error)
    call MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, error)
    if (error /= MPI_SUCCESS) return
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL, error)
    call c_f_pointer(base, word)
    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win, error)
    word = first_value
    call MPI_Win_unlock(rank, win, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)

    fetched = 0
    if (rank == origin) then
      call MPI_Win_lock_all(0, win, error)
      times(1) = time_each(row, 1)
      count = 1 + int(seconds/batches/time_each(row, 100))
      do n = 1, batches
        times(n) = time_each(row, count)
      end do
      call MPI_Win_unlock_all(win, error)
    end if
    call MPI_Barrier(MPI_COMM_WORLD, error)

    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win, error)
    found = word
    call MPI_Win_unlock(rank, win, error)
    call MPI_Bcast(found, 1, MPI_INTEGER8, target, MPI_COMM_WORLD, error)
    call MPI_Win_free(win, error)
    if (rank /= origin) return

    total = 101 + int(count, int64)*batches
    expected = [first_value + total, 0_int64]
    if (row == 'fortran-put') expected(1) = 1
    if (row == 'fortran-get') expected = first_value
    if (row == 'fortran-fetch-add') expected(2) = first_value + total - 1
    measure = 'wrong'
    if (all([found, fetched] == expected)) write (measure, '(f20.2, a)') median(times)*1d9, ' ns'
  end function

  double precision function median(values)
    double precision, intent(in) :: values(:)
    integer :: n
    median = minval(values, [(2*count(values <= values(n)) > size(values), n=1, size(values))])
  end function
end program
