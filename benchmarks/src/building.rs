//! The time to compile and link many Fortran routines at `-O2 -g`, against stock GCC's offload build.

use crate::workshop::{Workshop, output};
use anyhow::Result;
use std::process::Command;
use std::time::Instant;

const ROUTINES: usize = 200;

/// Two kernels and a loop of host code. Its number is in its arithmetic, so that GCC can merge no two.
fn routine(number: usize) -> String {
    format!(
        "subroutine step{number}(n, a, b, total)
           integer, intent(in) :: n
           real(8), intent(inout) :: a(n, n), b(n, n), total
           integer :: i, j
           !$acc data copy(a, b)
           !$acc parallel loop collapse(2)
           do j = 2, n - 1
             do i = 2, n - 1
               b(i, j) = (a(i - 1, j) + a(i + 1, j) + a(i, j - 1) + a(i, j + 1))/{number}.5d0
             end do
           end do
           !$acc parallel loop collapse(2) reduction(+:total)
           do j = 1, n
             do i = 1, n
               total = total + b(i, j)*{number}
             end do
           end do
           !$acc end data
           do j = 1, n
             a(1, j) = b(2, j) + b(n - 1, j)*{number}
           end do
         end subroutine\n"
    )
}

pub fn run(workshop: &Workshop) -> Result<()> {
    let routines = String::from_iter((1..=ROUTINES).map(routine));
    let calls = String::from_iter((1..=ROUTINES).map(|number| format!("call step{number}(9, a, b, total)\n")));
    let main = format!("use steps\nreal(8) :: a(9, 9) = 1, b(9, 9) = 0, total = 0\n{calls}print *, total\nend\n");
    std::fs::create_dir_all(workshop.file(""))?;
    std::fs::write(workshop.file("steps.f90"), format!("module steps\ncontains\n{routines}end module\n{main}"))?;
    let seconds = |command: &mut Command| {
        let start = Instant::now();
        output(command.current_dir(workshop.file("")).args(["-O2", "-g", "steps.f90", "-o", "steps"]))?;
        anyhow::Ok(start.elapsed().as_secs_f64())
    };
    let stock = ["-fopenacc", "-foffload=nvptx-none", "-fno-stack-protector", "-fcf-protection=none"];
    let stock = seconds(Command::new("gfortran").args(stock))?;
    println!("| Build of {ROUTINES} routines | Seconds | Ratio |\n|---|--:|--:|\n| Stock GCC | {stock:.1} | |");
    for checks in ["checks=on", "checks=off"] {
        let ours = seconds(workshop.accscope().arg("fc").env("ACCSCOPE_SET", checks))?;
        println!("| `{checks}` | {ours:.1} | {:.2}× |", ours / stock);
    }
    Ok(())
}
