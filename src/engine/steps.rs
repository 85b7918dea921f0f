//! Fill and copy, which are tasks of the engine's own kernels.

use super::{Arg, Element, Engine, Kernel, Region, Source, Task, View};
use crate::{Error, Result, ScalarType};

/// By the logarithm of the element's size.
pub(super) struct Builtins {
    copies: Vec<Kernel>,
    fills: Vec<Kernel>,
    empty: Kernel,
}

impl Engine {
    fn builtins(&self) -> Result<&Builtins> {
        if let Some(builtins) = self.shared.builtins.get() {
            return Ok(builtins);
        }
        let module = self.register(Source::code(include_str!("../../kernels/builtin.cl")).name("builtin"))?;
        let sized = |verb: &str, sizes: u32| {
            (0..sizes).map(|log| module.kernel(&format!("{verb}{}", 1 << log))).collect::<Result<Vec<_>>>()
        };
        let builtins = Builtins { copies: sized("copy", 5)?, fills: sized("fill", 4)?, empty: module.kernel("empty")? };
        Ok(self.shared.builtins.get_or_init(|| builtins))
    }

    pub(crate) fn empty_kernel(&self) -> Result<&Kernel> {
        Ok(&self.builtins()?.empty)
    }

    /// A task that sets every element of a buffer to `value`. Its parameters are `to` and `value`.
    ///
    /// ```
    /// let engine = uberkernel::Engine::new()?;
    /// let (a, b) = (engine.buffer::<i32>(3)?, engine.buffer::<i32>(3)?);
    /// let mut batch = uberkernel::Batch::new();
    /// batch.push(engine.fill(&a, 7))?;
    /// batch.push(engine.copy(&a, &b))?;
    /// // SAFETY: fills and copies stay within their buffers.
    /// unsafe { engine.plan(&batch)?.run()? };
    /// assert_eq!(b.read()?, [7, 7, 7]);
    /// # Ok::<(), uberkernel::Error>(())
    /// ```
    pub fn fill<T: Element>(&self, to: impl Into<Region>, value: T) -> Task<'_> {
        self.fill_with(to.into(), bytemuck::bytes_of(&value), Some(T::TYPE)).unwrap_or_else(Task::failed)
    }

    /// Like [`Self::fill`], with the value as its 1, 2, 4 or 8 bytes.
    pub fn fill_bytes(&self, to: impl Into<Region>, value: &[u8]) -> Task<'_> {
        self.fill_with(to.into(), value, None).unwrap_or_else(Task::failed)
    }

    /// A task that copies one buffer to another of the same size. Its parameters are `from` and `to`.
    pub fn copy(&self, from: impl Into<Region>, to: impl Into<Region>) -> Task<'_> {
        let check = |from: Region, to: Region| {
            let (from, to) = (self.session.adopt(from)?, self.session.adopt(to)?);
            from.scalar.map_or(Ok(()), |scalar| to.check_type(scalar))?;
            match () {
                _ if from.bytes != to.bytes => {
                    Err(format!("the buffers differ in size: {} and {} bytes", from.bytes, to.bytes))
                }
                _ if from.overlaps(&to) => Err("the two buffers overlap".to_owned()),
                _ => Ok((from, to)),
            }
        };
        let task = check(from.into(), to.into()).map_err(|cause| Error::Input(format!("copy: {cause}"))).and_then(
            |(from, to)| {
                // No wider than an element, so that it stays right when a plan is given other buffers.
                let width =
                    [&from, &to].map(|view| view.scalar.map_or(1, ScalarType::size)).into_iter().min().unwrap_or(1);
                self.copy_by(width as u64, from, to)
            },
        );
        task.unwrap_or_else(Task::failed)
    }

    pub(super) fn widest_copy(&self, from: View, to: View) -> Result<Task<'_>> {
        self.copy_by(1 << (from.address() | to.address() | from.bytes | 16).trailing_zeros(), from, to)
    }

    fn copy_by(&self, width: u64, from: View, to: View) -> Result<Task<'_>> {
        let kernel = &self.builtins()?.copies[width.ilog2() as usize];
        Ok(kernel.task((from.bytes / width) as usize).arg(Region::from(from)).arg(Region::from(to)))
    }

    fn fill_with(&self, to: Region, value: &[u8], scalar: Option<ScalarType>) -> Result<Task<'_>> {
        let wrong = |cause| Error::Input(format!("fill: {cause}"));
        let (to, width) = (self.session.adopt(to).map_err(wrong)?, value.len() as u64);
        scalar
            .filter(|&scalar| !to.scalar.is_some_and(|own| own.same_but_for_sign(scalar)))
            .map_or(Ok(()), |scalar| to.check_type(scalar))
            .map_err(wrong)?;
        if !matches!(width, 1 | 2 | 4 | 8) || !(to.address() | to.bytes).is_multiple_of(width) {
            return Err(wrong(format!("the buffer is not made of whole, aligned values of {width} bytes")));
        }
        let kernel = &self.builtins()?.fills[width.ilog2() as usize];
        Ok(kernel.task((to.bytes / width) as usize).arg(Region::from(to)).arg(Arg::bytes(value)))
    }
}
