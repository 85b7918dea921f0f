//! A loaded manifest's tasks, loops, values and parameters, by their names.

use super::eval::Memory;
use super::formats::dtype;
use super::loaded::Manifest;
use super::syntax::quoted;
use crate::{Element, Error, LoopId, Result, TaskId, suggest};

impl Manifest {
    /// The tasks that have this `name`, in order, for [`Plan::set_arg`](crate::Plan::set_arg).
    ///
    /// A loop gives `"step"` to a task of each round, and `"step{i}"` makes `step0`, `step1` and so on.
    ///
    /// # Errors
    /// If there is none.
    pub fn tasks(&self, name: &str) -> Result<&[TaskId]> {
        self.named_tasks.get(name).map(|tasks| &tasks[..]).ok_or_else(|| {
            let hint = suggest::hint(name, self.named_tasks.keys().map(String::as_str));
            Error::Input(format!("no task of the manifest has the `name` {}{hint}", quoted(name)))
        })
    }

    /// The one task that has this `name`.
    ///
    /// # Errors
    /// If there is none, or more than one.
    pub fn task(&self, name: &str) -> Result<TaskId> {
        match self.tasks(name)? {
            [only] => Ok(*only),
            several => Err(Error::Input(format!(
                "{} tasks of the manifest have the name {}; `Manifest::tasks` gives them all",
                several.len(),
                quoted(name)
            ))),
        }
    }

    /// The loops with `until` or `while` that have this `name`, in order, for [`Plan::rounds`](crate::Plan::rounds).
    ///
    /// # Errors
    /// If there is none.
    pub fn loops(&self, name: &str) -> Result<Vec<LoopId>> {
        let named = self.loops.iter().filter(|flagged| flagged.name.as_deref() == Some(name));
        Some(named.map(|flagged| flagged.id).collect::<Vec<_>>()).filter(|loops| !loops.is_empty()).ok_or_else(|| {
            let hint = suggest::hint(name, self.loops.iter().filter_map(|flagged| flagged.name.as_deref()));
            Error::Input(format!("no loop with `until` or `while` has the `name` {}{hint}", quoted(name)))
        })
    }

    /// The value of one of the `params`.
    pub fn param(&self, name: &str) -> Option<f64> {
        self.params.value(name)
    }

    /// The values of a buffer or an image, after everything that the engine has enqueued so far.
    ///
    /// `T` is the type of its values, or `u8` for its bytes.
    pub fn read<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        match self.memory(name)? {
            Memory::Buffer(buffer) => buffer.read_as(),
            Memory::Image(image) => image.read(),
        }
        .map_err(|error| about(name, error))
    }

    /// Replaces all the values of a buffer or an image, after everything that the engine has enqueued so far.
    ///
    /// `T` is the type of its values, or `u8` for its bytes.
    pub fn write<T: Element>(&self, name: &str, values: &[T]) -> Result<()> {
        match self.memory(name)? {
            Memory::Buffer(buffer) => buffer.write_as(values),
            Memory::Image(image) => image.write(values),
        }
        .map_err(|error| about(name, error))
    }

    /// For the Python package, and no part of the API: the type as a `.npy` header has it, and the shape.
    #[doc(hidden)]
    pub fn layout(&self, name: &str) -> Result<(String, &[usize])> {
        let array = &self.arrays.list[self.index_of(name)?];
        Ok((dtype::descr(&array.element), &array.shape))
    }

    /// The names of the buffers and images that are its outputs.
    pub fn output_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.outputs.iter().map(|output| &*self.arrays.list[output.array].name)
    }

    fn memory(&self, name: &str) -> Result<&Memory> {
        Ok(&self.arrays.memory[self.index_of(name)?])
    }

    fn index_of(&self, name: &str) -> Result<usize> {
        self.arrays.find(name).ok_or_else(|| {
            let hint = suggest::hint(name, self.arrays.list.iter().map(|array| &*array.name));
            Error::Input(format!("the manifest has no buffer or image {}{hint}", quoted(name)))
        })
    }
}

fn about(name: &str, error: Error) -> Error {
    if error.is_bad_input() { Error::Input(format!("`{name}`: {error}")) } else { error }
}
