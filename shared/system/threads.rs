//! Starting a thread that is pinned to a CPU.

use super::{cpus, signals};
use crate::error::{Explain, Result, Stop};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread::{Builder, JoinHandle, Scope, ScopedJoinHandle};

const STACK_BYTES: usize = 256 << 10;
/// Signals for the thread that measures. Every other thread blocks them.
const MAIN_THREAD_SIGNALS: [libc::c_int; 5] = [
    libc::SIGALRM,
    libc::SIGCHLD,
    libc::SIGINT,
    libc::SIGTERM,
    libc::SIGHUP,
];

/// Each running thread holds a clone of this.
static RUNNING: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

pub fn any_running() -> bool {
    Arc::strong_count(&RUNNING) > 1
}

/// The body of a thread that pins itself and then works, and where it says how the pin went.
fn pinned<T>(
    cpu: usize,
    work: impl FnOnce() -> Result<T>,
) -> (impl FnOnce() -> Result<T>, Arc<OnceLock<Result>>) {
    let pin = Arc::new(OnceLock::new());
    let awaited = pin.clone();
    let counted = RUNNING.clone();
    let body = move || {
        let _counted = counted;
        signals::block_only(&MAIN_THREAD_SIGNALS);
        pin.get_or_init(|| cpus::pin(cpu)).clone()?;
        work()
    };
    (body, awaited)
}

fn once_pinned<H>(thread: std::io::Result<H>, pin: Arc<OnceLock<Result>>) -> Result<H> {
    let thread = thread.or_unsupported("start a thread")?;
    pin.wait().clone()?;
    Ok(thread)
}

/// Returns once the thread is on its CPU.
pub fn start<T: Send + 'static>(
    cpu: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<JoinHandle<Result<T>>> {
    let (body, pin) = pinned(cpu, work);
    once_pinned(Builder::new().stack_size(STACK_BYTES).spawn(body), pin)
}

/// As `start`, for work that borrows.
pub fn start_in<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    cpu: usize,
    work: impl FnOnce() -> Result<T> + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, Result<T>>> {
    let (body, pin) = pinned(cpu, work);
    let builder = Builder::new().stack_size(STACK_BYTES);
    once_pinned(builder.spawn_scoped(scope, body), pin)
}

/// What a joined thread's work came to.
pub fn result_of<T>(joined: std::thread::Result<Result<T>>) -> Result<T> {
    joined.unwrap_or_else(|_| Err(Stop::Failed("a thread panicked".into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_runs_on_its_cpu_or_not_at_all() {
        let cpu = *cpus::affinity(0).unwrap().last().unwrap();
        let thread = start(cpu, || Ok(cpus::affinity(0).unwrap())).unwrap();
        assert_eq!(result_of(thread.join()), Ok(vec![cpu]));

        let refused = start(cpus::MAX_CPUS - 1, || Ok(())).unwrap_err();
        assert!(refused.reason().contains("can't pin"));
    }

    #[test]
    #[should_panic(expected = "start processes before threads")]
    fn forking_beside_a_thread_is_a_bug() {
        let (_keep_waiting, receiver) = std::sync::mpsc::channel::<()>();
        start(cpus::affinity(0).unwrap()[0], move || Ok(receiver.recv())).unwrap();
        let _ = crate::system::process::fork(|| 0);
    }
}
