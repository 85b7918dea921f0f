//! The programs that are ready or being built. What has been rejected is noted on its kernels.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::build::Builder;
use super::set_apart::find_fault;
use super::uber::{Request, Uber};
use crate::device::BuildError;
use crate::engine::memory::Heap;
use crate::engine::record::CaseKernel;
use crate::engine::session::lock;
use crate::error::Result;
use crate::work::Costs;

const MAX_KEPT: usize = 64;

pub(crate) struct Store {
    /// Never held during a build.
    programs: Mutex<Programs>,
    build_ended: Condvar,
    builder: Builder,
    /// A new program may take in the kernels of an earlier one, and so depends on what was built before it.
    may_grow: AtomicBool,
}

#[derive(Default)]
struct Programs {
    /// Least recently used first.
    ready: Vec<Arc<Uber>>,
    building: Vec<Request>,
}

pub(crate) enum Answer<T> {
    Ready(T),
    /// What is known of the kernels may have changed, so that the schedule no longer holds.
    ScheduleAgain,
    /// It takes a build, which was not allowed.
    NotBuilt,
}

impl Programs {
    fn find(&mut self, request: &Request, costs: &Costs) -> Option<Arc<Uber>> {
        let serving = (0..self.ready.len()).filter(|&index| self.ready[index].serves(request, costs));
        let best = serving.min_by_key(|&index| self.ready[index].rank(request))?;
        self.ready[best..].rotate_left(1);
        self.ready.last().cloned()
    }

    fn is_building(&self, request: &Request) -> bool {
        self.building.iter().any(|other| is_same_program(other, request))
    }
}

fn is_same_program(a: &Request, b: &Request) -> bool {
    a.cases == b.cases && a.fused_kernels == b.fused_kernels && a.variant == b.variant
}

/// Stands for a build in progress, however that ends.
struct Building<'a>(&'a Store, &'a Request);

impl Drop for Building<'_> {
    fn drop(&mut self) {
        lock(&self.0.programs).building.retain(|other| !is_same_program(other, self.1));
        self.0.build_ended.notify_all();
    }
}

impl Store {
    pub fn new(heap: Arc<Heap>) -> Self {
        Self {
            programs: Mutex::default(),
            build_ended: Condvar::new(),
            builder: Builder::new(heap),
            may_grow: true.into(),
        }
    }

    pub fn stop_growing(&self) {
        self.may_grow.store(false, Ordering::Relaxed);
    }

    pub fn heap(&self) -> &Arc<Heap> {
        self.builder.heap()
    }

    /// One that is ready.
    pub fn find(&self, request: &Request) -> Option<Arc<Uber>> {
        lock(&self.programs).find(request, &self.heap().profile().costs)
    }

    /// It waits for another thread only if that is building the very same program.
    pub fn program_for(&self, request: &Request) -> Result<Answer<Arc<Uber>>> {
        let mut programs = lock(&self.programs);
        if let Some(uber) = programs.find(request, &self.heap().profile().costs) {
            return Ok(Answer::Ready(uber));
        }
        if programs.is_building(request) {
            let ended = self.build_ended.wait_while(programs, |programs| programs.is_building(request));
            drop(ended.unwrap_or_else(PoisonError::into_inner));
            return Ok(Answer::ScheduleAgain);
        }
        let may_grow = self.may_grow.load(Ordering::Relaxed);
        let grown = may_grow.then(|| programs.ready.iter().rev().find_map(|uber| uber.grown_for(request))).flatten();
        programs.building.push(request.clone());
        drop(programs);

        let _building = Building(self, request);
        match self.build(request, grown) {
            Ok(uber) => Ok(Answer::Ready(self.keep(uber))),
            Err(BuildError::Rejected(log)) => find_fault(&self.builder, request, &log).map(|()| Answer::ScheduleAgain),
            Err(BuildError::Failed(error)) => Err(error),
        }
    }

    /// `grown` are more cases than were asked for, to try first.
    fn build(&self, request: &Request, grown: Option<Vec<CaseKernel>>) -> Result<Uber, BuildError> {
        let grown = grown.and_then(|cases| self.builder.build(&cases, request).ok());
        match grown.filter(|uber| uber.serves(request, &self.heap().profile().costs)) {
            Some(uber) => Ok(uber),
            None => self.builder.build(&request.cases, request),
        }
    }

    fn keep(&self, uber: Uber) -> Arc<Uber> {
        let uber = Arc::new(uber);
        let mut programs = lock(&self.programs);
        if programs.ready.len() == MAX_KEPT {
            programs.ready.remove(0);
        }
        programs.ready.push(uber.clone());
        uber
    }
}
