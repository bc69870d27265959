! Global Arrays' one-sided operations, each checked against a known answer. Runs on any number of ranks.
program global_arrays
  implicit none
#include "mafdecls.fh"
#include "global.fh"
  integer, parameter :: n = 200
  integer(4) :: mpi_status
  integer :: me, ranks, matrix, row, column
  double precision :: pattern(n, n)

  call mpi_init(mpi_status)
  call ga_initialize()
  call require(ma_init(MT_DBL, 4000000, 4000000), 'ma_init')
  me = ga_nodeid()
  ranks = ga_nnodes()
  pattern = reshape([((dble(mod(7*row + 3*column, 31)), row = 1, n), column = 1, n)], [n, n])

  matrix = new_array(MT_DBL, n, n)
  call put_rows()
  call multiply()
  call accumulate_patches()
  call scatter_and_gather()
  call draw_tasks()
  call count_under_mutex()
  call require(ga_destroy(matrix), 'ga_destroy')

  if (me == 0) print '(a)', 'Test passed.'
  call ga_terminate()
  call mpi_finalize(mpi_status)

contains

  subroutine require(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) call ga_error('wrong: '//what, 1)
  end subroutine

  integer function new_array(element, rows, columns)
    integer, intent(in) :: element, rows, columns
    call require(ga_create(element, rows, columns, 'array', -1, -1, new_array), 'ga_create')
    call ga_zero(new_array)
  end function

  subroutine expect(array, expected, what)
    integer, intent(in) :: array
    double precision, intent(in) :: expected(n, n)
    character(*), intent(in) :: what
    double precision :: found(n, n)
    integer :: handle
    call ga_sync()
    call ga_nbget(array, 1, n, 1, n, found, n, handle)
    call ga_nbwait(handle)
    call require(all(found == expected), what)
    call ga_sync()
  end subroutine

  ! Rows are strided at both ends.
  subroutine put_rows()
    do row = 1 + me, n, ranks
      call ga_put(matrix, row, row, 1, n, pattern(row, 1), n)
    end do
    call expect(matrix, pattern, 'ga_put')
  end subroutine

  subroutine multiply()
    integer :: square
    square = new_array(MT_DBL, n, n)
    call ga_dgemm('n', 't', n, n, n, 1d0, matrix, matrix, 0d0, square)
    call expect(square, matmul(pattern, transpose(pattern)), 'ga_dgemm')
    call require(ga_destroy(square), 'ga_destroy')
  end subroutine

  ! All ranks add to the same patch at once.
  subroutine accumulate_patches()
    integer, parameter :: rounds = 20
    double precision :: expected(n, n)
    integer :: round
    call ga_zero(matrix)
    do round = 1, rounds
      call ga_acc(matrix, 3, n - 5, 2, n - 1, pattern(3, 2), n, 2d0)
    end do
    expected = 0
    expected(3:n - 5, 2:n - 1) = 2*rounds*ranks*pattern(3:n - 5, 2:n - 1)
    call expect(matrix, expected, 'ga_acc')
  end subroutine

  subroutine scatter_and_gather()
    integer :: rows(n), columns(n)
    double precision :: values(n), found(n)
    rows = [(row, row = 1, n)]
    columns = 1 + mod(37*rows, n)
    values = rows
    call ga_zero(matrix)
    call ga_scatter_acc(matrix, values, rows, columns, n, 1d0)
    call ga_sync()
    call ga_gather(matrix, found, rows, columns, n)
    call require(all(found == ranks*values), 'ga_scatter_acc and ga_gather')
  end subroutine

  subroutine draw_tasks()
    integer, parameter :: tasks = 1000
    integer :: counter, task, times_drawn(tasks)
    counter = new_array(MT_INT, 1, 1)
    times_drawn = 0
    do
      task = ga_read_inc(counter, 1, 1, 1) + 1
      if (task > tasks) exit
      times_drawn(task) = times_drawn(task) + 1
    end do
    call ga_igop(1, times_drawn, tasks, '+')
    call require(all(times_drawn == 1), 'ga_read_inc')
    call require(ga_destroy(counter), 'ga_destroy')
  end subroutine

  subroutine count_under_mutex()
    integer, parameter :: rounds = 50
    double precision :: total(1)
    integer :: round
    call ga_zero(matrix)
    call require(ga_create_mutexes(1), 'ga_create_mutexes')
    do round = 1, rounds
      call ga_lock(0)
      call ga_get(matrix, n, n, n, n, total, 1)
      call ga_init_fence()
      call ga_put(matrix, n, n, n, n, total + 1, 1)
      call ga_fence()
      call ga_unlock(0)
    end do
    call ga_sync()
    call ga_get(matrix, n, n, n, n, total, 1)
    call require(total(1) == rounds*ranks, 'ga_lock')
    call require(ga_destroy_mutexes(), 'ga_destroy_mutexes')
  end subroutine
end program
