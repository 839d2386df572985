//! Ending the whole job from one rank, with a message that reaches the user.

use crate::error::Error;
use mpi::ffi;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

pub(super) fn abort(error: &Error) -> ! {
    print_and_wait(error, io::stderr(), READ_TIMEOUT);
    // SAFETY: only callers that hold a `World` come here, so MPI has started and not ended.
    unsafe { ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, error.exit_code().into()) };
    std::process::abort()
}

/// Makes a panic abort the job. Unwinding would finalize MPI, which waits for ranks that are themselves waiting for
/// this one.
pub(super) fn end_job_on_panic(rank: usize) {
    let main_thread = std::thread::current().id();
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        let error = Error::system(format!("rank {rank} panicked"));
        if std::thread::current().id() == main_thread && !mpi::environment::is_finalized() {
            abort(&error);
        }
        // Other threads may not call MPI. The launcher ends a job when one of its ranks exits without finalizing MPI.
        print_and_wait(&error, io::stderr(), READ_TIMEOUT);
        // SAFETY: `_exit` runs nothing more in this process.
        unsafe { libc::_exit(1) }
    }));
}

/// How long a launcher gets to read the last message.
const READ_TIMEOUT: Duration = Duration::from_secs(1);

/// Writes the error, and waits until it has been read. MPICH's launcher drops what is still in the pipe at an abort.
fn print_and_wait(error: &Error, mut pipe: impl Write + AsRawFd, timeout: Duration) {
    // The job must end even if nobody listens.
    let _ = pipe.write_all(format!("error: {error}\n").as_bytes());
    let start = Instant::now();
    while unread_bytes(&pipe) > 0 && start.elapsed() < timeout {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn unread_bytes(pipe: &impl AsRawFd) -> libc::c_int {
    let mut count = 0;
    // SAFETY: the call writes one integer, or fails and leaves it.
    unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &mut count) };
    count
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{BufRead, BufReader};

    #[test]
    fn the_last_message_is_read_before_the_job_ends() {
        let (reader, writer) = io::pipe().unwrap();
        std::thread::scope(|scope| {
            let launcher = scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(50));
                BufReader::new(&reader).lines().next().unwrap().unwrap()
            });
            print_and_wait(&Error::system("rank 1 panicked"), writer, Duration::MAX);
            assert_eq!(unread_bytes(&reader), 0);
            assert_eq!(launcher.join().unwrap(), "error: rank 1 panicked");
        });
    }

    #[test]
    fn a_launcher_that_never_reads_does_not_hold_the_job() {
        let (reader, writer) = io::pipe().unwrap();
        print_and_wait(&Error::system("lost"), writer, Duration::from_millis(5));
        assert_eq!(unread_bytes(&reader) as usize, "error: lost\n".len());
    }
}
