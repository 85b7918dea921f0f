//! The entry points of programs and kernels.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::{CL_PROGRAM_BINARIES, CL_SUCCESS};

use super::lifetimes::{release, retain};
use super::{made, on_success};
use crate::capture::plans;
use crate::failure::observe;
use crate::objects::{Kind, kernels, programs};
use crate::{Handle, Status, list, stream};

type Out = *mut Status;
type Any = *const c_void;
type Text = *const c_char;
type Sizes = *const usize;

intercept! {
    fn clCreateProgramWithSource(context: Handle, count: u32, pieces: *const Text, lengths: Sizes, status: Out) -> Handle {
        |forward| made(forward(), |program| programs::add_source(program, joined(count, pieces, lengths)))
    }
    fn clCreateProgramWithBinary(
        context: Handle, count: u32, devices: Any, lengths: Sizes, binaries: *const *const u8, each: Out, status: Out
    ) -> Handle {
        |forward| made(forward(), |program| {
            let all = list(binaries, count).iter().zip(list(lengths, count));
            programs::add_binaries(program, all.map(|(&binary, &length)| list(binary, length)));
        })
    }
    fn clCreateProgramWithIL(context: Handle, code: Any, length: usize, status: Out) -> Handle {
        |forward| made(forward(), programs::add_unknown)
    }
    fn clBuildProgram(program: Handle, count: u32, devices: Any, options: Text, notify: Any, data: Any) -> Status {
        |forward| build(program, Some(if options.is_null() { c"" } else { CStr::from_ptr(options) }), count, forward)
    }
    fn clCompileProgram(
        program: Handle, count: u32, devices: Any, options: Text, included: u32, headers: Any, names: Any,
        notify: Any, data: Any
    ) -> Status {
        |forward| build(program, None, count, forward)
    }
    fn clGetProgramInfo(program: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize) -> Status {
        |forward| {
            let status = forward();
            if name == CL_PROGRAM_BINARIES && status == CL_SUCCESS {
                observe(|| programs::note_binaries(program, list(value.cast(), room / size_of::<Any>())));
            }
            status
        }
    }
    fn clRetainProgram(program: Handle) -> Status {
        |forward| retain(Kind::Program, program, forward)
    }
    fn clReleaseProgram(program: Handle) -> Status {
        |forward| release(Kind::Program, program, forward)
    }

    fn clCreateKernel(program: Handle, name: Text, status: Out) -> Handle {
        |forward| made(forward(), |kernel| kernels::add(kernel, program, CStr::from_ptr(name).to_bytes()))
    }
    fn clCreateKernelsInProgram(program: Handle, room: u32, made: *mut Handle, count: *mut u32) -> Status {
        |forward| {
            let status = forward();
            if status == CL_SUCCESS && !made.is_null() {
                observe(|| kernels::add_all(program, list(made, room)));
            }
            status
        }
    }
    fn clCloneKernel(original: Handle, status: Out) -> Handle {
        |forward| made(forward(), |kernel| kernels::add_clone(kernel, original))
    }
    fn clRetainKernel(kernel: Handle) -> Status {
        |forward| retain(Kind::Kernel, kernel, forward)
    }
    fn clReleaseKernel(kernel: Handle) -> Status {
        |forward| release(Kind::Kernel, kernel, forward)
    }
    fn clSetKernelArg(kernel: Handle, index: u32, size: usize, value: Any) -> Status {
        |forward| {
            // Most loops set the same scalars in every round, which costs the driver more than a merged launch takes.
            let is_scalar = stream::is_on() && !value.is_null() && size < size_of::<Handle>();
            if is_scalar && kernels::set_argument_again(kernel, index, list(value.cast(), size)) {
                return CL_SUCCESS;
            }
            on_success(forward(), || {
                kernels::set_argument(kernel, index, size, (!value.is_null()).then(|| list(value.cast(), size)));
            })
        }
    }
    fn clSetKernelArgSVMPointer(kernel: Handle, index: u32, pointer: Any) -> Status {
        |forward| on_success(forward(), || kernels::set_pointer_argument(kernel, index))
    }
    fn clSetKernelExecInfo(kernel: Handle, name: u32, size: usize, value: Any) -> Status {
        |forward| on_success(forward(), || kernels::note_execution_info(kernel))
    }
}

unsafe fn build(program: Handle, options: Option<&CStr>, devices: u32, forward: impl FnOnce() -> Status) -> Status {
    let earlier = observe(|| {
        plans::before_build_of(program);
        stream::before_build();
        unsafe { programs::start_build(program, options, devices > 0) }
    });
    let loading = observe(|| programs::source_of(program).map(|source| stream::add_source(&source)));
    let status = forward();
    loading.flatten().into_iter().for_each(stream::Loading::wait);
    if let Some(earlier) = earlier.flatten() {
        observe(|| programs::end_build(program, earlier, status));
    }
    status
}

/// A piece with no length, or a length of 0, ends at a NUL.
unsafe fn joined(count: u32, pieces: *const Text, lengths: Sizes) -> Vec<u8> {
    let mut text = Vec::new();
    for (index, &piece) in unsafe { list(pieces, count) }.iter().enumerate() {
        text.extend_from_slice(match unsafe { list(lengths, count) }.get(index) {
            None | Some(0) => unsafe { CStr::from_ptr(piece) }.to_bytes(),
            Some(&length) => unsafe { list(piece.cast(), length) },
        });
    }
    text
}
