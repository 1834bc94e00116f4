//! Threads that block on streams, so that executors need not.

use cuda_core::__private::synchronize_for_launcher;
use cuda_core::{CudaStream, DriverError};
use std::pin::pin;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

/// Runs a future or an operation on this thread, which sleeps while there is nothing to do.
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let mut future = pin!(future.into_future());
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// The end of what a stream had queued at some moment.
pub(crate) struct Completion {
    stream: Arc<CudaStream>,
    state: Mutex<State>,
    ended: Condvar,
}

#[derive(Default)]
struct State {
    outcome: Option<Result<(), DriverError>>,
    waker: Option<Waker>,
}

/// There is a thread for each wait in progress, so that a short operation never queues behind a long one.
static IDLE_THREADS: Mutex<Vec<Sender<Arc<Completion>>>> = Mutex::new(Vec::new());

impl Completion {
    pub(crate) fn of(stream: Arc<CudaStream>) -> Arc<Self> {
        let completion = Arc::new(Self { stream, state: Mutex::default(), ended: Condvar::new() });
        let idle = lock(&IDLE_THREADS).pop();
        if idle.or_else(start_thread).is_none_or(|thread| thread.send(completion.clone()).is_err()) {
            // The system has no thread to spare, and blocking is still correct.
            completion.end(completion.stream.synchronize());
        }
        completion
    }

    pub(crate) fn poll(&self, waker: &Waker) -> Poll<Result<(), DriverError>> {
        let mut state = lock(&self.state);
        if let Some(outcome) = state.outcome.take() {
            return Poll::Ready(outcome);
        }
        state.waker = Some(waker.clone());
        Poll::Pending
    }

    pub(crate) fn wait(&self) -> Result<(), DriverError> {
        let mut state = lock(&self.state);
        loop {
            match state.outcome.take() {
                Some(outcome) => return outcome,
                None => state = self.ended.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    fn end(&self, outcome: Result<(), DriverError>) {
        let waker = std::mem::replace(&mut *lock(&self.state), State { outcome: Some(outcome), waker: None }).waker;
        self.ended.notify_all();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

fn start_thread() -> Option<Sender<Arc<Completion>>> {
    let (sender, receiver) = channel::<Arc<Completion>>();
    let own_sender = sender.clone();
    let serve = move || {
        for completion in receiver {
            let outcome = synchronize_for_launcher(&completion.stream);
            // Idle before the task wakes, so that its next await finds this thread.
            lock(&IDLE_THREADS).push(own_sender.clone());
            completion.end(outcome);
        }
    };
    thread::Builder::new().name("cuda-async".to_owned()).spawn(serve).ok().map(|_| sender)
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
