! A halo exchange on a periodic grid whose images form a ring, with every halo checked in every step.
!
! The grid is cut across its columns in the first half of the steps, which makes the halos contiguous, and across its
! rows in the second, which makes them strided. Each half prints its time.
program coarray_halo
  use iso_fortran_env, only: int64, real64
  implicit none
  integer, parameter :: n = 64
  real(real64), allocatable :: grid(:, :)[:]
  integer :: me, before, after

  me = this_image()
  before = 1 + modulo(me - 2, num_images())
  after = 1 + modulo(me, num_images())
  allocate (grid(0:n + 1, 0:n + 1)[*], source=0.0_real64)

  call exchange('contiguous', steps=5000)
  call exchange('strided', steps=200)
  if (me == 1) print '(a)', 'Test passed.'

contains

  pure function edge(image, step, side)
    integer, intent(in) :: image, step, side
    real(real64) :: edge(n)
    integer :: cell
    edge = [(((real(step, real64)*num_images() + image)*2 + side)*n + cell, cell = 1, n)]
  end function

  subroutine exchange_columns(step)
    integer, intent(in) :: step
    grid(1:n, 1) = edge(me, step, 0)
    grid(1:n, n) = edge(me, step, 1)
    grid(1:n, n + 1)[before] = grid(1:n, 1)
    grid(1:n, 0)[after] = grid(1:n, n)
    sync all
    call check(grid(1:n, 0), grid(1:n, n + 1), step)
  end subroutine

  subroutine exchange_rows(step)
    integer, intent(in) :: step
    grid(1, 1:n) = edge(me, step, 0)
    grid(n, 1:n) = edge(me, step, 1)
    grid(n + 1, 1:n)[before] = grid(1, 1:n)
    grid(0, 1:n)[after] = grid(n, 1:n)
    sync all
    call check(grid(0, 1:n), grid(n + 1, 1:n), step)
  end subroutine

  subroutine check(from_before, from_after, step)
    real(real64), intent(in) :: from_before(:), from_after(:)
    integer, intent(in) :: step
    if (any(from_before /= edge(before, step, 1)) .or. any(from_after /= edge(after, step, 0))) error stop 'wrong halo'
  end subroutine

  subroutine exchange(layout, steps)
    character(*), intent(in) :: layout
    integer, intent(in) :: steps
    integer(int64) :: start, finish, rate
    integer :: step
    sync all
    call system_clock(start, rate)
    do step = 1, steps
      if (layout == 'contiguous') then
        call exchange_columns(step)
      else
        call exchange_rows(step)
      end if
      sync all
    end do
    call system_clock(finish)
    if (me == 1) print '(a, " halos took ", f10.6, " s")', layout, real(finish - start, real64)/rate
  end subroutine
end program
